// What the two sides of the benchmark are given: the same token ids. peer_models.py reads the same file.
export type Work =
  | 'raps-step'
  | 'raps-eval'
  | 'baseline-step'
  | 'adapter-step'
  | 'fusion-step'
  | 'predict'
  | 'joint-steps'
  | 'pair-steps';
export type Padding = 'fixed' | 'longest' | 'sorted';

export interface Marked {
  ids: number[];
  head: number;
  tail: number;
}

export interface EpisodeIds {
  support: Marked[][];
  queries: Marked[];
  relations: number[][];
  labels: number[];
}

export interface RowIds {
  sequences: number[][];
  targets?: number[][];
}

export interface Job {
  work: Work;
  /** A model folder. */
  encoder: string;
  random_weights: boolean;
  /** PyTorch's name for the device. */
  device: 'cpu' | 'cuda';
  threads: number;
  max_length: number;
  label_counts: number[];
  /** The first is a warm-up. */
  batches: (EpisodeIds[] | RowIds | object[])[];
  /** Where our side is `train --config recommended`, and each batch is the steps of a short run. */
  command?: { program: string; settings: string[] };
  /** For `raps-eval`: the whole evaluation, of which the peer's batch is a sample. */
  evaluation?: {
    relations: { ids: number[]; sentences: Marked[] }[];
    plan: { ways: number; shots: number; queries: number; episodes: number; seed: number };
  };
}

/** A row of the results. */
export interface Case {
  name: string;
  /** The ratio to reach against each way of padding. Only these are timed. */
  targets: Partial<Record<Padding, number>>;
  job(): Job | Promise<Job>;
}

/** A worker's answer for one batch. */
export interface Timing {
  seconds: number;
  peak_bytes: number;
}
