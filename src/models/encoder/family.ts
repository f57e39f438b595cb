// What a family of encoders provides. Each has a file in families/, and no other file knows one from another.
import { z } from 'zod';
import type { Dropout } from '../../engine/dropout.ts';
import type { Module } from '../../engine/layers.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Lanes } from './attention.ts';

/** `Config` is its config.json, and `Shared` is what its layers share in one pass. */
export interface Family<Config extends Architecture = Architecture, Shared = unknown> {
  /** What messages call it. */
  name: string;
  /** The `model_type` in config.json. */
  type: string;
  /** Refuses the options that are not implemented, and fills in the defaults. */
  schema: z.ZodType<Config>;
  /** The most tokens in a sequence. */
  findMaxLength(config: Config): number;

  /** The first part of every parameter's name in transformers. A checkpoint may leave it out. */
  prefix: string;
  /** Below the prefix: the table of words, and the list of layers. */
  words: string;
  layers: string;
  /** Below a layer: where adapters go. The first name starts with "attention". */
  sites: { attention: string; feedForward: string };
  /** Its class in the `adapters` library, if that has one. */
  libraryModel?: string;

  /** `frozen` declares the embeddings, which do not always train. */
  buildTrunk(declare: Declare, frozen: Declare, config: Config): Trunk<Shared>;
  buildLayer(declare: Declare, path: string, config: Config, index: number): Layer<Shared>;

  buildTextHead(declare: Declare, config: Config): TextHead;
  /** What lies before the last layer of transformers' `…ForTokenClassification`, if anything does. */
  buildTokenHead?(declare: Declare, config: Config): Module;
  /** How the names start of a head's parameters that pretraining has set. */
  pretrainedHead?: string;
}

/** All of an encoder but its table of words and its layers. */
export interface Trunk<Shared> {
  /** From each token's word vector and its position, counted from 0, to the input of the first layer. */
  embed(words: Tensor, positions: Tensor, dropout: Dropout): Tensor;
  share(tiers: Lanes[], positions: Tensor): Shared;
  /** Follows the last layer. */
  finalNorm?: Module;
}

/** The two halves of a layer. Only the first mixes tokens, so the second may be given just those that are read. */
export interface Layer<Shared> {
  /** Gives the heads' outputs side by side. */
  attend(x: Tensor, tiers: Lanes[], shared: Shared, dropout: Dropout): Tensor;
  finish(x: Tensor, context: Tensor, pass: Pass): Tensor;
}

/** transformers' `…ForSequenceClassification`, up to its last layer. */
export interface TextHead {
  /** Whether it reads the first token, or the mean of all. */
  pooling: 'first' | 'mean';
  /** The paths of its layers, and of the last one, which follows. */
  paths: string[];
  output: string;
  apply(pooled: Tensor, dropout: Dropout): Tensor;
}

export interface Sublayer {
  /** A layer's path, and one of the family's `sites`. */
  path: string;
  /** The sublayer's output, after dropout. */
  output: Tensor;
  /** The output plus the sublayer's input. */
  sum: Tensor;
  /** The sublayer's own norm, whether that comes before it or after. */
  norm: Module;
}

/** Gives what goes on from a sublayer in place of `sum`. Adapters plug in here. */
export type Hook = (sublayer: Sublayer) => Tensor;

export interface Pass {
  dropout: Dropout;
  hook?: Hook;
}

export const size = z.int().positive();
export const rate = z.number().min(0).lt(1);
/** The exact GELU is the only activation. */
export const activation = z.literal('gelu').default('gelu');

/** The usual keys of config.json, with their usual defaults. */
export const usualKeys = {
  vocab_size: size,
  hidden_size: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  intermediate_size: size,
  max_position_embeddings: size.default(512),
  layer_norm_eps: z.number().default(1e-12),
  hidden_dropout_prob: rate.default(0.1),
  attention_probs_dropout_prob: rate.default(0.1),
  classifier_dropout: rate.nullish(),
  initializer_range: z.number().default(0.02),
};

export function findHeadDropout(architecture: Architecture): number {
  return architecture.classifier_dropout ?? architecture.hidden_dropout_prob;
}
