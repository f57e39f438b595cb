// What the GPU check times: a real command for each row, and the benchmark's job that gives PyTorch the same work.
export type PeerMode = 'published' | 'today' | 'best';

export interface GpuCase {
  name: string;
  /** The program and its arguments. */
  command: string[];
  settings: Record<string, unknown>;
  /** The run folder of the stage that is timed. */
  stage: string;
  /** The ratio to reach against each way of running PyTorch. */
  targets: Partial<Record<PeerMode, number>>;
}

const STEPS = 200;
/** The files that pack.ts copies, by the option that names each. */
export const DATA_FILES = {
  fewrelTrain: 'data/train.json',
  fewrelValidation: 'data/validation.json',
  relations: 'data/relations.json',
  rows: 'data/rows.jsonl',
};

function rapsCase(ways: number, shots: number): GpuCase {
  return {
    name: `RAPS, BERT-base, ${ways}-way ${shots}-shot`,
    command: ['raps', 'train', '--config', 'fewrel'],
    settings: {
      'encoder.model': './encoders/bert',
      data: { train: DATA_FILES.fewrelTrain, validation: DATA_FILES.fewrelValidation, relations: DATA_FILES.relations },
      episodes: { ways, shots },
      'training.steps': STEPS,
      'evaluation.episodes': 100,
    },
    stage: '.',
    targets: { published: 10, today: 2, best: 1.2 },
  };
}

function taggerCase(name: string, command: string[], model: string, targets: GpuCase['targets']): GpuCase {
  const isFusion = command[0] === 'fuse';
  return {
    name: `${name}, XLM-R base`,
    command: ['humset', ...command, '--config', './tagging.yaml'],
    settings: {
      'training.steps': isFusion ? 0 : STEPS,
      ...(isFusion
        ? { fusion: { targets: ['CATEGORY'], training: { steps: STEPS } } }
        : { method: model, 'data.categories': ['CATEGORY'] }),
    },
    stage: `${model}/CATEGORY`,
    targets,
  };
}

/** The keys are those of the benchmark's cases. CATEGORY stands for the first category of the rows. */
export const GPU_CASES: Record<string, GpuCase> = {
  raps: rapsCase(5, 1),
  'raps-10-way': rapsCase(10, 5),
  baseline: taggerCase('Baseline', ['train'], 'baseline', { published: 10, today: 2, best: 1.2 }),
  adapter: taggerCase('Adapter', ['train'], 'adapters', { published: 10, today: 2 }),
  fusion: taggerCase('Fusion', ['fuse', '--heads', 'single'], 'single', { published: 10, today: 4 }),
};
