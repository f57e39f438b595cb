import { truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { QueryTally, readQueries, requireInstance } from '../../src/data/queries.ts';
import { readInstanceRows, readRelationSet, readRelationTexts } from '../../src/data/relations.ts';
import { UserError } from '../../src/errors.ts';
import { notice } from '../../src/progress.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();
const json = JSON.stringify;

const tokens = ['the', 'Loire', '\u00a0', 'crosses', 'Orléans', ',', 'Orléans'];
const river = { tokens, h: ['orléans', 'Q1', [[4], [6]]], t: ['the loire', 'Q2', [[0, 1]]] };
const city = { tokens: ['Lima', 'NaN', '"x": {'], h: ['lima', 'Q3', [[0]]], t: ['nan "x": {', 'Q4', [[1, 2]]] };
const expected = [
  { tokens, head: { start: 4, end: 5 }, tail: { start: 0, end: 2 } },
  { tokens: city.tokens, head: { start: 0, end: 1 }, tail: { start: 1, end: 3 } },
];

const setIn = async (path: string) => [...(await readRelationSet(path)).instances];

async function readInstances(path: string) {
  const instances = [];
  for await (const row of readInstanceRows(path)) instances.push(requireInstance(row));
  return instances;
}

describe('readRelationSet', () => {
  test('takes the first mention of each entity', async () => {
    expect(await setIn(file('set.json', json({ P1: [river, city] })))).toEqual([['P1', expected]]);
  });

  test("keeps the file's order, whatever the keys", async () => {
    const key = fc.oneof(
      fc.nat(30).map(String),
      fc.constantFrom('__proto__', 'tokens', 'h'),
      fc.stringMatching(/^[a-z"{}:\\]+$/),
    );
    const property = fc.property(fc.uniqueArray(key, { minLength: 1 }), async (ids) => {
      const text = `{${ids.map((id) => `${json(id)}: [${json(city)}]`)}}`;
      expect(await setIn(file('order.json', text))).toEqual(ids.map((id) => [id, [expected[1]]]));
    });
    await fc.assert(property, { seed: 1 });
  });

  const words = ['Peru', 'chose', 'Lima', '.'];
  const lines = (row: object): string => `${json({ ...row, relation: 'capital' })}\n`.repeat(2);
  test.each([
    ['tokens.txt', lines({ token: words, h: { name: 'Lima', pos: [2, 3] }, t: { name: 'Peru', pos: [0, 1] } })],
    ['text.txt', lines({ text: 'Peru chose Lima.', h: { pos: [11, 15] }, t: { pos: [0, 4] } })],
    ['names.jsonl', lines({ text: 'Peru chose Lima.', head: 'Lima', tail: 'Peru' })],
    [
      'table.csv',
      'Title\nText;Head;Tail; Relation\nPeru chose Lima.;lima ;Peru;capital\n;;;\nPeru  chose Lima .;Lima;PERU;Capital \n',
    ],
  ])('reads %s', async (name, content) => {
    const instance = { tokens: words, head: { start: 2, end: 3 }, tail: { start: 0, end: 1 } };
    expect(await setIn(file(name, content))).toEqual([[expect.stringMatching(/^capital$/i), [instance, instance]]]);
  });

  test('takes descriptions from a column', async () => {
    const { descriptions } = await readRelationSet(
      file('a.csv', 'text,head,tail,relation,description\na b,a,b,r,\na b,a,b,r,near\na b,a,b,s,'),
    );
    expect([...descriptions]).toEqual([['r', 'near']]);
  });

  test.each([
    [{ ...city, tokens: 'Lima' }, '"tokens" must be a list of words'],
    [{ ...city, t: undefined }, 'the tail must be [name, id, [[word indices]]] or {"pos": [start, end]}'],
    [{ ...city, h: ['lima', 'Q3', [0]] }, 'the head must be [name, id, [[word indices]]]'],
    [{ ...city, h: ['lima', 'Q3', [[]]] }, 'the head must be [name, id, [[word indices]]]'],
    [{ ...city, h: ['lima', 'Q3', [[0, 2]]] }, 'the head is at words [0,2], which are not consecutive'],
    [{ ...city, h: ['lima', 'Q3', [[3]]] }, 'the head runs from word 3 to word 3, and the sentence has 3 words'],
    [{ ...city, h: ['lima', 'Q3', [[-1]]] }, 'the head runs from word -1'],
    [null, 'found null'],
  ])('places a bad instance: %j', async (instance, cause) => {
    const path = file('bad.json', json({ P1: [city], P2: [city, instance] }));
    await expect(readRelationSet(path)).rejects.toThrow(`${path}, relation "P2", instance 2: ${cause}`);
  });

  test.each([
    ['', 'has no rows'],
    ['{}', 'there is no sentence'],
    ['[]', 'has no rows'],
    [`{"P0": [${json(city)}], "P1": 3}`, 'relation "P1": found 3, not a list of instances'],
    [`{"P0": [${json(city)}], "P1": []}`, 'relation "P1": found [], not a list of instances'],
    [`{"P1": [], "P1": [${json(city)}]}`, 'relation "P1" appears twice'],
    ['{\n"P1": [\n}', 'line 3, column 1: this is not valid JSON'],
    [json(city), 'line 1: there is no "relation"'],
  ])('refuses %j', async (content, message) => {
    const reading = readRelationSet(file('bad.json', content));
    await expect(reading).rejects.toThrow(UserError);
    await expect(reading).rejects.toThrow(message);
  });

  test('refuses a missing file, a folder and a huge file', async () => {
    const path = file('huge.json', '{\n');
    truncateSync(path, 401 * 2 ** 20);
    await expect(readRelationSet(path)).rejects.toThrow('is over 400 MB');
    await expect(readRelationSet(`${path}.gone`)).rejects.toThrow('does not exist');
    await expect(readRelationSet(dirname(path))).rejects.toThrow('is a folder');
  });
});

describe('readInstances', () => {
  test.each([
    ['a relation set', `{"9": [${json(river)}], "1": [${json(city)}]}\n`],
    ['an indented relation set', json({ b: [river], a: [city] }, null, 2)],
    ['an array with a trailing comma', `[${json(river)},\n${json(city)},\n]`],
    ['JSON Lines from Windows', `\ufeff${json(river)}\r\n\r\n${json(city)}\r\n`],
  ])('reads %s', async (_, text) => {
    expect(await readInstances(file('input', text))).toEqual(expected);
  });

  test('reads a single instance', async () => {
    expect(await readInstances(file('input', `${json(river)}\n`))).toEqual([expected[0]]);
  });

  test('gives the line of a bad instance', async () => {
    await expect(readInstances(file('input', `${json(river)}\n\n{}`))).rejects.toThrow(
      'input, line 3: there is no sentence',
    );
  });
});

describe('mentions in plain text', () => {
  const marked = (cells: object): string => {
    const { tokens, head, tail } = requireInstance({ place: 'f, line 2', cells });
    return tokens
      .map(
        (word, at) =>
          `${at === head.start ? '[' : ''}${at === tail.start ? '<' : ''}${word}${at + 1 === tail.end ? '>' : ''}${at + 1 === head.end ? ']' : ''}`,
      )
      .join(' ');
  };

  test.each([
    ['Parisians love Paris, France', 'Paris', 'France', 'Parisians love [Paris] , <France>'],
    ['York University is in York', 'York University', 'York', '[York University] is in <York>'],
    ['Bank of Ghana', 'Bank of Ghana', 'Ghana', '[Bank of <Ghana>]'],
    ['a b c', 'a b', 'b c', '[a <b] c>'],
    ['Panama is in Panama', 'Panama', 'Panama', '[Panama] is in <Panama>'],
    ['Tell us of US aid', 'US', 'aid', 'Tell us of [US] <aid>'],
    ['Côte d’Ivoire has Abidjan', "côte d'ivoire", 'Abidjan', '[Côte d ’ Ivoire] has <Abidjan>'],
    ['Wien ist Österreichs Hauptstadt', 'Wien', 'Österreich', '[Wien] ist <Österreich> s Hauptstadt'],
    ['부산은 한국의 항구', '부산', '한국', '[부산] 은 <한국> 의 항구'],
    ['حلب وسوريا', 'حلب', 'سوريا', '[حلب] و <سوريا>'],
    ['ソニーとコーヒーIBM', 'ソニー', 'IBM', '[ソ ニ ー] と コ ー ヒ ー <IBM>'],
    ['北京在中国', '北京', '中国', '[北 京] 在 <中 国>'],
  ])('%s', (text, head, tail, expected) => {
    expect(marked({ text, head, tail })).toBe(expected);
  });

  test('a start picks a mention, counting characters as Python does', () => {
    expect(marked({ text: '🌊 a b a', head: 'a', tail: 'b', head_start: '6' })).toBe('🌊 a <b> [a]');
  });

  test.each([
    [{ head: 'paris' }, 'the head "paris" is not in the sentence'],
    [{ head: 'sians' }, 'the head "sians" is not in the sentence'],
    [{ tail: ' ' }, 'the tail is empty'],
    [{ head_start: 3 }, 'the head is named "Parisians", but "isians ea" is at its position, 3'],
    [{ head: undefined, h: { pos: [3, 99] } }, 'the head is at characters 3 to 99'],
  ])('refuses %j', (change, message) => {
    expect(() => marked({ text: 'Parisians eat', head: 'Parisians', tail: 'eat', ...change })).toThrow(
      `f, line 2: ${message}`,
    );
  });
});

describe('layouts', () => {
  const words = ['San', 'José', 'is', 'in', 'Costa', 'Rica', '.'];
  const text = 'San José is in Costa Rica.';
  const instance = { tokens: words, head: { start: 0, end: 2 }, tail: { start: 4, end: 6 } };
  const relation = 'in';
  const span = (id: string, start: number, end: number) => ({
    id,
    type: 'labels',
    value: { start, end, text: text.slice(start, end) },
  });
  const openNre = {
    token: words,
    h: { name: 'San José', pos: [0, 2] },
    t: { name: 'costa rica', pos: [4, 6] },
    relation,
  };
  const linesOf = (rows: object[]): string => rows.map((row) => json(row)).join('\n');

  test.each(
    Object.entries({
      TACRED: { token: words, subj_start: 0, subj_end: 1, obj_start: 4, obj_end: 5, relation },
      'OpenNRE with inclusive ends': {
        ...openNre,
        h: { name: 'San José', pos: [0, 1] },
        t: { name: 'Costa Rica', pos: [4, 5] },
      },
      "the hub's FewRel": {
        tokens: words,
        head: { text: 'san josé', indices: [[0, 1]] },
        tail: { text: 'costa rica', indices: [[4, 5]] },
        relation,
      },
      SpERT: {
        tokens: words,
        entities: [
          { start: 4, end: 6 },
          { start: 0, end: 2 },
        ],
        relations: [{ type: relation, head: 1, tail: 0 }],
      },
      doccano: {
        text,
        entities: [
          { id: 7, start_offset: 0, end_offset: 8 },
          { id: 0, start_offset: 15, end_offset: 25 },
        ],
        relations: [{ type: relation, from_id: 7, to_id: 0 }],
      },
      Prodigy: {
        text,
        answer: 'accept',
        relations: [{ label: relation, head_span: { start: 0, end: 8 }, child_span: { start: 15, end: 25 } }],
      },
      'Label Studio': {
        data: { text },
        annotations: [
          {
            result: [
              span('a', 0, 8),
              span('b', 15, 25),
              { type: 'relation', from_id: 'b', to_id: 'a', direction: 'left', labels: [relation] },
            ],
          },
        ],
      },
      'inline tags': { text: '<e1>San José</e1> is in <e2> Costa Rica </e2>.', relation },
      'other usual names': { sentence: text, subject: 'San José', object: 'Costa Rica', label: relation },
      'offsets alone': { text, head_start: 0, head_end: 8, tail_start: 15, tail_end: 25, relation },
    }),
  )('%s', async (_, row) => {
    expect(await setIn(file('one.jsonl', json(row)))).toEqual([[relation, [instance]]]);
    expect(await setIn(file('one.json', json([row])))).toEqual([[relation, [instance]]]);
  });

  test("the hub's FewRel names its relations", async () => {
    const row = { ...openNre, relation: 'P1', names: ['country', 'the state of a place'] };
    const { names, descriptions } = await readRelationSet(file('hub.jsonl', json(row)));
    expect([names?.get('P1'), descriptions.get('P1')]).toEqual(row.names);
  });

  test.each([1, 60])("TACRED's ends are asked about if %d rows do not show them to be inclusive", async (count) => {
    const row = { token: words, subj_start: 0, subj_end: 2, obj_start: 4, obj_end: 6, relation };
    const path = file('ends.json', json(Array(count).fill(row)));
    const question = /"San José is".*=inclusive\n.*"San José".*=exclusive/;
    await expect(readRelationSet(path)).rejects.toThrow(question);
    await expect(Array.fromAsync(readQueries(path))).rejects.toThrow(question);
    const { instances } = await readRelationSet(path, { columns: { ends: 'exclusive' } });
    expect(instances.get(relation)?.[0]).toEqual(instance);
  });

  test("an entity of one word shows that TACRED's ends are inclusive, also for the rows before it", async () => {
    const row = { token: words, subj_start: 0, subj_end: 2, obj_start: 4, obj_end: 5, relation };
    const { instances } = await readRelationSet(file('word.json', json([row, { ...row, subj_end: 0 }, row])));
    expect(instances.get(relation)?.map(({ head }) => head.end)).toEqual([3, 1, 3]);
  });

  test('a cell may list several relations', async () => {
    const cells = [
      'employer; founder',
      'founder|owner',
      'owner, employer',
      "['owner', 'heir']",
      'born, or bred',
      'N/A',
    ];
    const rows = cells.map((relation, at) => ({ text: `A and B ${at}`, head: 'A', tail: 'B', relation }));
    const notes: string[] = [];
    const { instances } = await readRelationSet(file('two.jsonl', linesOf(rows)), { note: (each) => notes.push(each) });
    const counts = Object.fromEntries([...instances].map(([id, { length }]) => [id, length]));
    expect(counts).toEqual({ employer: 2, founder: 2, owner: 3, heir: 1, 'born, or bred': 1 });
    expect(notes).toEqual([expect.stringContaining('several relations: 4 rows')]);
  });

  test('columns can be named', async () => {
    const path = file('own.csv', `phrase,from,to,link\n${text},San José,Costa Rica,in\n`);
    await expect(readRelationSet(path)).rejects.toThrow('Name the right one as data.columns.text');
    const columns = { text: 'phrase', head: 'from', tail: 'to', relation: 'link' };
    expect([...(await readRelationSet(path, { columns })).instances]).toEqual([[relation, [instance]]]);
  });

  test.each(['NA', 'no_relation', 'None'])('%s is no relation, and a blank is not tagged yet', async (name) => {
    const other = { ...openNre, h: openNre.t, t: openNre.h };
    const set = await readRelationSet(
      file('na.jsonl', linesOf([openNre, { ...other, relation: name }, { ...other, relation: '' }])),
    );
    expect([[...set.instances.keys()], set.unrelated?.length]).toEqual([[relation], 1]);
    expect(notice).toHaveBeenLastCalledWith(expect.stringContaining('not tagged yet: 1 row (row 3)'));
  });

  test('a pair with a relation and with none is left out', async () => {
    const rows = [openNre, { ...openNre, relation: 'NA' }, { ...openNre, h: openNre.t, t: openNre.h, relation: 'has' }];
    expect((await setIn(file('both.jsonl', linesOf(rows)))).map(([id]) => id)).toEqual(['has']);
  });

  test('a span that is not its name is left out, and many stop the file', async () => {
    const shifted = { ...openNre, h: { name: 'San José', pos: [1, 3] } };
    await expect(setIn(file('spans.jsonl', linesOf([openNre, shifted])))).rejects.toThrow(
      'line 2: the head is named "San José", but "José is" is at its position',
    );
    expect(await setIn(file('spans.jsonl', linesOf([...Array(20).fill(openNre), shifted])))).toEqual([
      [relation, Array(20).fill(instance)],
    ]);
    expect(notice).toHaveBeenLastCalledWith(expect.stringContaining('span does not fit its words: 1 row (row 21)'));
  });
});

test('bad queries get their errors, doubtful ones are counted, and all stay in order', async () => {
  const rows = [
    'Goa tea is from Goa,tea,Goa,',
    'Goa tea is from Goa,tea,Goa,16',
    'Tea grows,tea,Goa,',
    'too,few',
    'Goas tea,tea,Goa,',
  ];
  const path = file('queries.csv', `text,head,tail,tail_offset\n${rows.join('\n')}\n`);
  const queries = await Array.fromAsync(readQueries(path));
  expect(queries.map(({ instance, error }) => instance?.tail.start ?? error)).toEqual([
    0,
    4,
    expect.stringContaining('line 4: the tail "Goa" is not in the sentence'),
    expect.stringContaining('line 5: the header has 4 cells'),
    0,
  ]);
  const tally = new QueryTally(path);
  for (const query of queries) tally.add(query);
  expect(() => tally.report()).toThrow(/line 4.*\n.*in 2 rows/);
  expect(vi.mocked(notice).mock.calls.slice(-2).flat()).toEqual([
    expect.stringMatching(/more than once.*1 row \(row 2\)/),
    expect.stringMatching(/longer word: 1 row \(row 6\)/),
  ]);
});

describe('readRelationTexts', () => {
  test('reads names with and without descriptions', async () => {
    const texts = await readRelationTexts(file('names.json', json({ a: ['crosses', 'spans'], b: ['near'], c: 'in' })));
    expect(Object.fromEntries(texts)).toEqual({
      a: { name: 'crosses', description: 'spans' },
      b: { name: 'near', description: '' },
      c: { name: 'in', description: '' },
    });
  });

  test('reads a table', async () => {
    const texts = await readRelationTexts(file('names.csv', 'Relation;Description\nborn_in;a birthplace\n'));
    expect([...texts]).toEqual([['born_in', { name: 'born in', description: 'a birthplace' }]]);
  });

  test('refuses a file of instances', async () => {
    await expect(readRelationTexts(file('names.json', json({ P1: [city] })))).rejects.toThrow(
      'relation "P1": found [{',
    );
  });
});
