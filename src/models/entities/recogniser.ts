// Named entity recognition by token classification: a linear layer tags the first piece of each word.
import { argMax, groupsWithin, rowsOf } from '../../collections.ts';
import type { Entity } from '../../data/entities.ts';
import { noDropout } from '../../engine/dropout.ts';
import { Dense } from '../../engine/layers.ts';
import type { Declare } from '../../engine/parameters.ts';
import { inference } from '../../engine/program.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Tokenizer } from '../../formats/tokenizer.ts';
import { inferInBatches } from '../encoder/batches.ts';
import { Encoder, type EncoderBatch } from '../encoder/encoder.ts';
import { findFamily } from '../encoder/known-families.ts';
import type { Sequence, Sizes } from '../encoder/packing.ts';
import { decodeTags } from './tags.ts';

export class EntityRecogniser {
  private readonly encoder: Encoder;
  private readonly tokenizer: Tokenizer;
  private readonly tags: string[];
  private readonly classifyBatch: (batch: EncoderBatch) => Promise<Float32Array[]>;

  constructor(declare: Declare, architecture: Architecture, tokenizer: Tokenizer, tags: string[]) {
    this.encoder = new Encoder(declare, architecture);
    this.tokenizer = tokenizer;
    this.tags = tags;
    const head = findFamily(architecture).buildTokenHead?.(declare, architecture);
    const classifier = new Dense(declare, 'classifier', architecture.hidden_size, tags.length);
    this.classifyBatch = inference<EncoderBatch>('the entity model', declare.declared, (batch) => {
      const states = this.encoder.encode(batch, { dropout: noDropout });
      return [classifier.apply(head?.apply(states) ?? states)];
    });
  }

  /** The entities of each sentence, as spans of its words. */
  async recognise(sentences: string[][]): Promise<Entity[][]> {
    return (await this.scoreWords(sentences)).map((words) => decodeTags(words.map((own) => this.tags[argMax(own)])));
  }

  /** Logits, indexed by sentence, word and tag. */
  async scoreWords(sentences: string[][]): Promise<Float32Array[][]> {
    const infer = async (sequences: Sequence[], sizes?: Sizes): Promise<Float32Array[][]> => {
      const { batch, layout } = this.encoder.collate(sequences, sizes);
      const [values] = await this.classifyBatch(batch);
      const rows = rowsOf(values, layout.count);
      return sequences.map(({ positions = [] }, at) =>
        rows.slice(layout.starts[at], layout.starts[at] + positions.length),
      );
    };
    const windows = sentences.map((words) => this.cutWindows(words));
    const logits = await inferInBatches(windows.flat(), (window) => window, infer);
    let next = 0;
    return windows.map((own) => own.flatMap(() => logits[next++]));
  }

  /** A sentence that is longer than the model reads is cut between words. */
  private cutWindows(words: string[]): Sequence[] {
    const { architecture } = this.encoder;
    const { opening, sep } = this.tokenizer;
    const room = findFamily(architecture).findMaxLength(architecture) - opening.length - 1;
    const pieces = words.map((word) => this.tokenizer.encodeWord(word).slice(0, room));
    return groupsWithin(pieces, room, ({ length }) => length).map((group) => {
      const ids = [...opening];
      // A word without pieces, such as a soft hyphen, is read at the piece that follows it.
      const positions = group.map((own) => ids.push(...own) - own.length);
      return { ids: [...ids, sep], positions };
    });
  }
}
