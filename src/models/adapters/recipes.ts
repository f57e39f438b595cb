// What each tagger is. All else looks a model up here by its name, which is also the name of its folder in a run.

export interface Recipe {
  /** The block of the config that says how it trains. The probe has none, as it takes no steps. */
  settings?: 'baseline' | 'adapters' | 'fusion' | 'branched' | 'joint';
  /** A tagger for each category, or one for all. */
  heads: 'single' | 'multi';
  /** How much of the encoder trains: nothing, everything, or all above the embeddings and this many layers. */
  encoder: 'frozen' | 'tuned' | { frozenLayers: number };
  /** One adapter that trains, or frozen adapters and how their outputs are combined. */
  adapters?: 'trained' | 'fusion' | 'scalearn';
  /** transformers' head, the adapters library's, a linear one on a branch, or one of two that attend to every token. */
  head: 'stock' | 'adapter' | 'branch' | 'label-attention' | 'probe';
  loss: 'plain' | 'positive-weights';
  thresholds: 'separate' | 'pooled' | 'expected';
  /** The labels in a macro score. The papers count one that no scored row has as 0. */
  averages: 'all' | 'present';
  /** The published models are scored on each text's opening, as they were. Predicting always reads all passages. */
  scoring: 'opening' | 'passages';
}

const PUBLISHED = { loss: 'plain', thresholds: 'separate', averages: 'all', scoring: 'opening' } as const;
const FUSION = { ...PUBLISHED, settings: 'fusion', encoder: 'frozen', head: 'adapter' } as const;

const TABLE = {
  baseline: { ...PUBLISHED, settings: 'baseline', heads: 'single', encoder: 'tuned', head: 'stock' },
  adapters: {
    ...PUBLISHED,
    settings: 'adapters',
    heads: 'single',
    encoder: 'frozen',
    adapters: 'trained',
    head: 'adapter',
  },
  single: { ...FUSION, heads: 'single', adapters: 'fusion' },
  multi: { ...FUSION, heads: 'multi', adapters: 'fusion' },
  'scalearn-single': { ...FUSION, heads: 'single', adapters: 'scalearn' },
  'scalearn-multi': { ...FUSION, heads: 'multi', adapters: 'scalearn' },
  branched: { ...PUBLISHED, settings: 'branched', heads: 'multi', encoder: { frozenLayers: 1 }, head: 'branch' },
  joint: {
    settings: 'joint',
    heads: 'multi',
    encoder: { frozenLayers: 0 },
    head: 'label-attention',
    loss: 'positive-weights',
    thresholds: 'pooled',
    averages: 'present',
    scoring: 'passages',
  },
  probe: {
    heads: 'multi',
    encoder: 'frozen',
    head: 'probe',
    loss: 'plain',
    thresholds: 'expected',
    averages: 'present',
    scoring: 'passages',
  },
} satisfies Record<string, Recipe>;

export type ModelName = keyof typeof TABLE;
export const RECIPES: Record<ModelName, Recipe> = TABLE;
export const MODEL_NAMES = Object.keys(TABLE) as ModelName[];
