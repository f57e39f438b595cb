// A transformer encoder. Hidden states are one matrix, [tokens, width], for all the sequences of a batch.
import type { Declare, Parameter } from '../../engine/parameters.ts';
import type { OnDevice } from '../../engine/program.ts';
import { type HostArray, integers, scope, type Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { Lanes } from './attention.ts';
import { Embeddings, Layer, layerPaths, type Pass } from './bert.ts';
import { packExactly, packInLanes, type Sequence, type Sizes, type Tier } from './packing.ts';

export interface EncoderBatch {
  lookups: HostArray[][];
  tiers: Tier[];
  /** The tokens whose states are wanted, if not all are. */
  rows?: HostArray;
}

/** Where the wanted states of each sequence begin among the `count` states that the encoder gives. They are consecutive. */
export interface StateLayout {
  starts: number[];
  count: number;
}

export interface EncoderOptions {
  /** Declares the embeddings and this many of the lowest layers, though never the last. */
  frozen?: { declare: Declare; layers: number };
  /** The last layer is copied under each of these paths. */
  branches?: string[];
}

export class Encoder {
  readonly architecture: Architecture;
  readonly weights: Parameter[];
  private readonly embeddings: Embeddings;
  private readonly layers: Layer[];
  private readonly lastLayers: Layer[];

  constructor(
    declare: Declare,
    architecture: Architecture,
    { frozen = { declare, layers: 0 }, branches }: EncoderOptions = {},
  ) {
    const paths = layerPaths(architecture);
    const last = paths.pop() as string;
    this.architecture = architecture;
    this.embeddings = new Embeddings(frozen.declare, architecture);
    this.layers = paths.map(
      (path, index) => new Layer(index < frozen.layers ? frozen.declare : declare, path, architecture),
    );
    const lastPaths = branches?.map((branch) => `${branch}.${last}`) ?? [last];
    this.lastLayers = lastPaths.map((path) => new Layer(declare, path, architecture));
    this.weights = [...new Set([...frozen.declare.declared, ...declare.declared])];
  }

  collate(sequences: Sequence[], sizes?: Sizes): { batch: EncoderBatch; layout: StateLayout } {
    const lengths = sequences.map(({ ids }) => ids.length);
    const { tiers, starts, tokenCount } = sizes
      ? packInLanes(lengths, sizes)
      : packExactly(lengths, this.architecture.num_attention_heads);
    const [tokenIds, tokenPositions] = [new Int32Array(tokenCount), new Int32Array(tokenCount)];
    for (const [index, { ids }] of sequences.entries()) {
      tokenIds.set(ids, starts[index]);
      for (let position = 0; position < ids.length; position++) tokenPositions[starts[index] + position] = position;
    }
    const batch = { lookups: this.embeddings.collate(tokenIds, tokenPositions), tiers };
    if (!sequences[0].positions) return { batch, layout: { starts, count: tokenCount } };

    const wanted: number[] = [];
    const ends = sequences.map(({ positions = [] }, index) =>
      wanted.push(...positions.map((at) => starts[index] + at)),
    );
    const rows = new Int32Array(sizes?.rows ?? wanted.length);
    rows.set(wanted);
    return {
      batch: { ...batch, rows: integers(rows) },
      layout: { starts: [0, ...ends.slice(0, -1)], count: rows.length },
    };
  }

  /** The last hidden states: [states, width]. */
  encode(batch: OnDevice<EncoderBatch>, pass: Pass): Tensor {
    return this.encodeBranches(batch, pass)[0];
  }

  /** As `encode`, for each copy of the last layer. */
  encodeBranches({ lookups, tiers, rows }: OnDevice<EncoderBatch>, pass: Pass): Tensor[] {
    return scope(() => {
      const lanes = tiers.map((tier) => new Lanes(tier));
      let hidden = scope(() => this.embeddings.apply(lookups, pass.dropout));
      for (const layer of this.layers) {
        const input = hidden;
        hidden = scope(() => layer.apply(input, lanes, pass));
        input.dispose();
      }
      return this.lastLayers.map((layer) => scope(() => layer.apply(hidden, lanes, pass, rows)));
    });
  }
}
