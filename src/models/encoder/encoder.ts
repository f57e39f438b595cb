// A transformer encoder. Hidden states are one matrix, [tokens, width], for all the sequences of a batch.
import type { Table } from '../../engine/embedding-tables.ts';
import { gatherRows } from '../../engine/ops.ts';
import { type Declare, normal, type Parameter } from '../../engine/parameters.ts';
import type { OnDevice } from '../../engine/program.ts';
import { type HostArray, integers, scope, type Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { Lanes } from './attention.ts';
import type { Layer, Pass, Trunk } from './family.ts';
import { findFamily, listLayerPaths, nameWordTable } from './known-families.ts';
import { packExactly, packInLanes, type Sequence, type Sizes, type Tier } from './packing.ts';

export interface EncoderBatch {
  /** What the table of words asks for: usually just each token's id. */
  words: HostArray[];
  /** Each token's position in its sequence, counted from 0. */
  positions: HostArray;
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
  private readonly words: Table;
  private readonly trunk: Trunk<unknown>;
  private readonly layers: Layer<unknown>[];
  private readonly lastLayers: Layer<unknown>[];

  constructor(
    declare: Declare,
    architecture: Architecture,
    { frozen = { declare, layers: 0 }, branches }: EncoderOptions = {},
  ) {
    const { vocab_size, hidden_size, initializer_range } = architecture;
    const family = findFamily(architecture);
    const paths = listLayerPaths(architecture);
    const last = paths.pop() as string;
    this.architecture = architecture;
    this.words = frozen.declare.table(
      nameWordTable(architecture),
      [vocab_size, hidden_size],
      normal(initializer_range),
    );
    this.trunk = family.buildTrunk(declare, frozen.declare, architecture);
    this.layers = paths.map((path, index) =>
      family.buildLayer(index < frozen.layers ? frozen.declare : declare, path, architecture, index),
    );
    const lastPaths = branches?.map((branch) => `${branch}.${last}`) ?? [last];
    this.lastLayers = lastPaths.map((path) => family.buildLayer(declare, path, architecture, paths.length));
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
    const batch = { words: this.words.collate(tokenIds), positions: integers(tokenPositions), tiers };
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
  encodeBranches({ words, positions, tiers, rows }: OnDevice<EncoderBatch>, pass: Pass): Tensor[] {
    const { trunk } = this;
    return scope(() => {
      const lanes = tiers.map((tier) => new Lanes(tier));
      const shared = trunk.share(lanes, positions);
      /** With `wanted`, only those tokens go on past attention. */
      function apply(layer: Layer<unknown>, x: Tensor, wanted?: Tensor): Tensor {
        const pick = (tokens: Tensor): Tensor => (wanted ? gatherRows(tokens, wanted) : tokens);
        const context = scope(() => pick(layer.attend(x, lanes, shared, pass.dropout)));
        return layer.finish(pick(x), context, pass);
      }

      let hidden = scope(() => trunk.embed(this.words.lookUp(words), positions, pass.dropout));
      for (const layer of this.layers) {
        const input = hidden;
        hidden = scope(() => apply(layer, input));
        input.dispose();
      }
      const outputs = this.lastLayers.map((layer) => scope(() => apply(layer, hidden, rows)));
      return outputs.map((output) => trunk.finalNorm?.apply(output) ?? output);
    });
  }
}
