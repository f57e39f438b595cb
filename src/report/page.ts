import { h, type VNode } from 'preact';
import { render } from 'preact-render-to-string';
import type { Figure, Report, Table } from './content.ts';

const STYLE = `
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h2, summary { font-size: 1.15rem; font-weight: 600; margin: 2rem 0 0.25rem }
summary { cursor: pointer }
p { white-space: pre-line; color: #555; margin: 0.25rem 0 0.75rem }
div { overflow-x: auto }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #ddd; padding: 0.3rem 0.75rem; text-align: right; vertical-align: top; white-space: nowrap }
.text { text-align: left; white-space: pre-line; overflow-wrap: break-word; max-width: 24rem }
`;

/** One page with no scripts and no links to other files. `drawings` has each figure's SVG. */
export function pageOf(report: Report, drawings: string[]): string {
  const { title, opening, comparisons, figures, details, isOneModel } = report;
  const toSection = (table: Table): VNode => h('section', null, h('h2', null, table.title), renderTable(table));
  const research = [
    ...comparisons.map(toSection),
    ...figures.map((figure, index) => renderFigure(figure, drawings[index])),
  ];
  const folded = research.length > 0 && h('details', null, h('summary', null, 'Macro scores and training'), research);
  const page = h(
    'html',
    { lang: 'en' },
    h(
      'head',
      null,
      h('meta', { charset: 'utf-8' }),
      h('meta', { name: 'viewport', content: 'width=device-width' }),
      h('title', null, `${title} report`),
      h('style', null, STYLE),
    ),
    h(
      'body',
      null,
      h('h1', null, `${title} report`),
      opening && toSection(opening),
      !isOneModel && research,
      details.map((table) => h('details', null, h('summary', null, table.title), renderTable(table))),
      isOneModel && folded,
    ),
  );
  return `<!doctype html>\n${render(page)}\n`;
}

function renderTable({ note, head, rows, textColumns }: Table): VNode {
  const renderRow = (tag: 'th' | 'td', cells: string[]): VNode =>
    h(
      'tr',
      null,
      cells.map((cell, column) => h(tag, { class: column < textColumns ? 'text' : undefined }, cell)),
    );
  const table = h(
    'table',
    null,
    h('thead', null, renderRow('th', head)),
    h(
      'tbody',
      null,
      rows.map((row) => renderRow('td', row)),
    ),
  );
  return h('div', null, h('p', null, note), table);
}

function renderFigure({ title, note }: Figure, svg: string): VNode {
  const src = `data:image/svg+xml;base64,${Buffer.from(svg).toString('base64')}`;
  return h('section', null, h('h2', null, title), h('p', null, note), h('img', { src, alt: title }));
}
