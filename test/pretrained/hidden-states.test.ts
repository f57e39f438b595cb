import { expect, test } from 'vitest';
import { noDropout } from '../../src/engine/dropout.ts';
import { ParameterSet } from '../../src/engine/parameters.ts';
import { findEncoder, openEncoderWeights } from '../../src/experiments/pretrained.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';
import { expectClose, fixtureJson, read, startTestEngine } from '../support/numeric.ts';

test.each(['bert-base-uncased', 'xlm-roberta-base', 'distilbert-base-uncased', 'all-mpnet-base-v2', 'ModernBERT-base'])(
  "%s: hidden states are within 1e-3 of transformers'",
  async (name) => {
    await startTestEngine();
    const { model, texts, sequences, hidden } = fixtureJson('pretrained', `${name}.json`);
    const pretrained = await findEncoder({ model, init: 'pretrained', max_length: 128 }, 0);
    const tokenizer = loadTokenizer(pretrained.folder);
    expect(texts.map((text) => [...tokenizer.opening, ...tokenizer.encode(text), tokenizer.sep])).toEqual(sequences);

    using parameters = new ParameterSet();
    const { source } = await openEncoderWeights(pretrained);
    const encoder = new Encoder(parameters.from(source, 'frozen'), pretrained.architecture);
    const { batch } = encoder.collate(sequences.map((ids) => ({ ids, positions: [...ids.keys()] })));
    const states = await read((tokens) => encoder.encode(tokens, { dropout: noDropout }), batch);
    // The fixture keeps every eighth dimension.
    expectClose(
      states.filter((_, index) => index % 8 === 0),
      hidden.flat(),
      name,
      { relative: 0, absolute: 1e-3 },
    );
  },
);
