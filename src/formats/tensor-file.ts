/** Float32 values in row-major order. */
export interface HostTensor {
  shape: number[];
  data: Float32Array;
}

/** A run along the first axis. */
export interface RowRange {
  start: number;
  count: number;
}

/** Named tensors on disk. Each is read when asked for, so a model is never in memory twice. */
export interface TensorFile {
  path: string;
  /** The shape of each floating-point tensor. */
  shapes: ReadonlyMap<string, number[]>;
  read(name: string, rows?: RowRange): HostTensor;
}
