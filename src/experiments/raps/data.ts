import type { RapsConfig } from '../../config/raps.ts';
import { fetchDataFile } from '../../data/datasets.ts';
import { type RelationSet, type RelationText, readRelationSet, readRelationTexts } from '../../data/relations.ts';
import { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import { checkEpisodesFit } from '../../models/raps/episodes.ts';
import { notice } from '../../progress.ts';
import { inSeededOrder, type Splits } from '../splitting.ts';
import type { Extractor } from './extractor.ts';
import type { RelationSplits } from './task.ts';

export interface NamedSet extends RelationSet {
  /** What messages call it. */
  path: string;
}

type Paths = Pick<RapsConfig['data'], 'train' | 'validation' | 'test'>;

export async function readSplits(paths: Paths, config: RapsConfig): Promise<Splits<NamedSet>> {
  const { episodes, evaluation } = config;
  const read = async (path: string): Promise<NamedSet> => ({ path, ...(await readRelationSet(path)) });
  function fitted(set: NamedSet, most?: number): NamedSet {
    const random = new Random(evaluation.seed, 'sentences');
    const instances = new Map([...set.instances].map(([id, all]) => [id, random.upTo(all, most)]));
    checkEpisodesFit(most ? `${set.path} (cut to evaluation.sentences)` : set.path, instances, episodes);
    return { ...set, instances };
  }

  const whole = await read(paths.train);
  const [train, validation] = paths.validation ? [whole, await read(paths.validation)] : holdOut(whole, config);
  return {
    train: fitted(train),
    validation: fitted(validation, evaluation.sentences),
    test: paths.test ? fitted(await read(paths.test), evaluation.sentences) : undefined,
  };
}

/** The method is for relations that it has not seen, so validation gets whole relations. */
function holdOut(whole: NamedSet, { data: { split }, episodes: { ways } }: RapsConfig): [NamedSet, NamedSet] {
  const { path, instances } = whole;
  if (instances.size < 2 * ways) {
    throw new UserError(
      `${path} has ${instances.size} relations, and training and validation each need ${ways} of their own. ` +
        'Lower episodes.ways, or give data.validation. A few examples need no training: give them to predict as --support.',
    );
  }
  const count = Math.min(instances.size - ways, Math.max(ways, Math.round(split.validation * instances.size)));
  const held = new Set(inSeededOrder([...instances.keys()], (id) => id, split.seed).slice(0, count));
  notice(`${path}: ${count} of its ${instances.size} relations are held out for validation.`);
  const part = (isHeld: boolean): NamedSet => ({
    ...whole,
    instances: new Map([...instances].filter(([id]) => held.has(id) === isHeld)),
  });
  return [part(false), part(true)];
}

export function prepareSplits(extractor: Extractor, { train, validation, test }: Splits<NamedSet>): RelationSplits {
  const prepared = (set: NamedSet): RelationSplits['train'] => extractor.prepare(set.path, set);
  return { train: prepared(train), validation: prepared(validation), test: test && prepared(test) };
}

export async function relationTextsIn(file: string | undefined): Promise<[string, RelationText][]> {
  return file ? [...(await readRelationTexts(await fetchDataFile(file)))] : [];
}
