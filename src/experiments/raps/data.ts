// From a config's data files to the relations of each split.
import type { RapsConfig } from '../../config/raps.ts';
import type { InstanceReading } from '../../config/reading.ts';
import { quoteNames } from '../../data/columns.ts';
import { fetchDataFile } from '../../data/datasets.ts';
import { shown } from '../../data/json.ts';
import { labelKey } from '../../data/labels.ts';
import type { Instance, Span } from '../../data/mentions.ts';
import { counted } from '../../data/messages.ts';
import type { FileOptions } from '../../data/records.ts';
import {
  instanceKey,
  type RelationSet,
  type RelationText,
  readRelationSet,
  readRelationTexts,
} from '../../data/relations.ts';
import { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import { checkEpisodesFit, type EpisodeShape } from '../../models/raps/episodes.ts';
import { notice } from '../../progress.ts';
import {
  describeSplits,
  digestScored,
  inSeededOrder,
  leaveOutScored,
  leaveOutTrained,
  type Splits,
} from '../splitting.ts';
import {
  fingerprint,
  INCLUDE_TRAINED,
  type Recovery,
  readRowsOfSavedModel,
  readTrainedRows,
  type TrainedRows,
  takesSteps,
} from '../trained-rows.ts';
import type { Extractor } from './extractor.ts';
import type { RelationSplits } from './task.ts';

export interface NamedSet extends RelationSet {
  /** What messages call it. */
  path: string;
}

export interface ExperimentSets {
  sets: Splits<NamedSet>;
  /** What the model will have trained on, with the models that it starts from. */
  trained: TrainedRows;
  /** A digest of the validation and test instances. */
  scored: string;
  /** Whether the starting model has had a say in those. */
  isAdjusted: boolean;
}

export interface ScoredSetRequest {
  run: string;
  data: string;
  reading?: InstanceReading;
  /** Scores the instances that the model has trained on as well. */
  includeTrained?: boolean;
}

type Paths = Pick<RapsConfig['data'], 'train' | 'validation' | 'test'>;

const fingerprintInstance = (instance: Instance): string => fingerprint(instanceKey(instance));
const fingerprintRelation = (id: string): string => fingerprint(`relation ${labelKey(id)}`);
const listInstances = ({ instances }: RelationSet): Instance[] => [...instances.values()].flat();

/** Reads and splits the files, and says what it has read. `starts` are the folders whose weights training starts from. */
export async function readSplits(paths: Paths, config: RapsConfig, starts: string[]): Promise<ExperimentSets> {
  const { data, episodes, evaluation } = config;
  const whole = dropRareRelations(await readAndDescribe(paths.train, data), episodes);
  const inherited = await readTrainedRows(starts, createRecovery(data, paths.train));
  const [rest, held] = paths.validation
    ? [whole, await readAndDescribe(paths.validation, data)]
    : holdOut(whole, config, inherited);
  if (!paths.validation) {
    notice(
      `${whole.path}: ${held.instances.size} of its ${whole.instances.size} relations are held out for validation.`,
    );
  }

  let isAdjusted = inherited.size > 0 && !paths.validation;
  function prepareScored(set: NamedSet): NamedSet {
    const unseen = dropTrained(set, inherited);
    isAdjusted ||= listInstances(unseen).length < listInstances(set).length;
    const random = new Random(evaluation.seed, 'sentences');
    const usable = dropRareRelations(unseen, episodes).instances;
    const instances = new Map([...usable].map(([id, all]) => [id, random.upTo(all, evaluation.sentences)]));
    checkEpisodesFit(
      evaluation.sentences ? `${set.path} (cut to evaluation.sentences)` : set.path,
      instances,
      episodes,
    );
    return { ...set, instances };
  }
  const validation = prepareScored(held);
  const test = paths.test ? prepareScored(await readAndDescribe(paths.test, data)) : undefined;
  const isTrained = takesSteps(config.training);
  const scored = new Set(
    [validation, test].flatMap((set) => (set && isTrained ? listInstances(set).map(fingerprintInstance) : [])),
  );
  const unscored = leaveOutScored(rest.path, listInstances(rest), (instance) =>
    scored.has(fingerprintInstance(instance)),
  );
  const train = dropRareRelations(keepInstances(rest, unscored), episodes);
  checkEpisodesFit(train.path, train.instances, episodes);
  const trained = inherited.union(new Set(isTrained ? fingerprintSet(train) : []));
  const sets = { train, validation, test };
  notice(describeSplits('Instances', sets, (set) => listInstances(set).length));
  return {
    sets,
    trained,
    isAdjusted,
    scored: digestScored(sets, (set) => listInstances(set).map(fingerprintInstance)),
  };
}

/** The instances of a file that a trained model is scored on, in episodes of that `shape`. */
export async function readScoredSet(request: ScoredSetRequest, shape: EpisodeShape): Promise<NamedSet> {
  const whole = await readAndDescribe(await fetchDataFile(request.data), request.reading ?? {});
  const set = dropRareRelations(await keepUntrained(whole, request), shape);
  checkEpisodesFit(request.data, set.instances, shape);
  return set;
}

/**
 * As `readScoredSet`, for a fixed support set: rare relations and the rows that hold none are scored too.
 * Where the rows are `given`, `request.data` is only their name.
 */
export async function readTestSet(request: ScoredSetRequest, given?: RelationSet): Promise<NamedSet> {
  const path = given ? request.data : await fetchDataFile(request.data);
  const whole = { ...(given ?? (await readRelationSet(path, request.reading))), path };
  return whole.instances.size > 0 ? keepUntrained(whole, request) : whole;
}

async function keepUntrained(set: NamedSet, request: ScoredSetRequest): Promise<NamedSet> {
  const { run, data, reading = {}, includeTrained } = request;
  const trained = includeTrained ? new Set<string>() : await readRowsOfSavedModel([run], createRecovery(reading, data));
  return dropTrained(set, trained, INCLUDE_TRAINED);
}

async function readAndDescribe(path: string, reading: InstanceReading): Promise<NamedSet> {
  const set = await readRelationSet(path, reading);
  const all = listInstances(set);
  const lines = [`Read ${counted(all.length, 'instance')} of ${counted(set.instances.size, 'relation')} in ${path}.`];
  for (const [id, [{ tokens, head, tail }]] of [...set.instances].slice(0, 1)) {
    const quote = ({ start, end }: Span): string => shown(tokens.slice(start, end).join(' '));
    lines.push(`Such as ${shown(id)}, from ${quote(head)} to ${quote(tail)}, in ${shown(tokens.join(' '))}`);
  }
  if (set.unrelated?.length)
    lines.push(`Marked as holding no relation, and left out: ${counted(set.unrelated.length, 'row')}.`);
  notice(lines.join('\n  '));
  return { ...set, path };
}

/** Leaves out the relations with too few instances for an episode, as long as enough others remain. */
function dropRareRelations(set: NamedSet, { ways, shots, queries }: EpisodeShape): NamedSet {
  const instances = new Map([...set.instances].filter(([, { length }]) => length >= shots + queries));
  if (instances.size === set.instances.size || instances.size < ways) return set;
  const rare = [...set.instances.keys()].filter((id) => !instances.has(id));
  notice(
    `${set.path}: left out for having fewer than the ${shots + queries} instances that an episode needs: ${quoteNames(rare)}.`,
  );
  return { ...set, instances };
}

function dropTrained(set: NamedSet, trained: TrainedRows, remedy?: string): NamedSet {
  const wasTrained = (instance: Instance): boolean => trained.has(fingerprintInstance(instance));
  return keepInstances(set, leaveOutTrained(set.path, listInstances(set), wasTrained, remedy));
}

function keepInstances(set: NamedSet, instances: Instance[]): NamedSet {
  const kept = new Set(instances);
  const entries = [...set.instances].map(([id, all]) => [id, all.filter((instance) => kept.has(instance))] as const);
  return { ...set, instances: new Map(entries.filter(([, { length }]) => length > 0)) };
}

function fingerprintSet(set: RelationSet): string[] {
  return [...[...set.instances.keys()].map(fingerprintRelation), ...listInstances(set).map(fingerprintInstance)];
}

/** The method is for relations that it has not seen, so validation gets whole relations, and untrained ones first. */
function holdOut(whole: NamedSet, config: RapsConfig, trained: TrainedRows = new Set()): [NamedSet, NamedSet] {
  const { path, instances } = whole;
  const { split } = config.data;
  const { ways } = config.episodes;
  if (instances.size < 2 * ways) {
    throw new UserError(
      `${path} has ${instances.size} relations, and training and validation each need ${ways} of their own. ` +
        'Lower episodes.ways, or give data.validation. A few examples need no training: give them to predict as --support.',
    );
  }
  const isNew = (id: string): boolean =>
    trained.size === 0 ||
    (!trained.has(fingerprintRelation(id)) &&
      (instances.get(id) ?? []).some((each) => !trained.has(fingerprintInstance(each))));
  const ids = Object.groupBy(
    inSeededOrder([...instances.keys()], (id) => id, split.seed),
    (id) => (isNew(id) ? 'fresh' : 'seen'),
  );
  const { fresh = [], seen = [] } = ids;
  const wanted = Math.min(Math.round(split.validation * instances.size), fresh.length);
  const held = new Set([...fresh, ...seen].slice(0, Math.min(instances.size - ways, Math.max(ways, wanted))));
  const takePart = (isHeld: boolean): NamedSet => ({
    ...whole,
    instances: new Map([...instances].filter(([id]) => held.has(id) === isHeld)),
  });
  return [takePart(false), takePart(true)];
}

/** Splits an earlier run's file again, as that run did. It took `NA` or `NaN` for a relation, so then every row counts as trained on. */
function createRecovery(reading: InstanceReading, train: string): Recovery<RapsConfig> {
  return {
    train,
    files: reading.trained_on,
    async readRows(path, run) {
      const whole = {
        path,
        ...(await readRelationSet(path, { ...reading, ...(run && { columns: undefined }), note: () => {} })),
      };
      const isWhole = !run || run.config.data.validation || whole.unrelated?.length || whole.untagged;
      return fingerprintSet(isWhole ? whole : holdOut(whole, run.config)[0]);
    },
  };
}

export function prepareSplits(extractor: Extractor, { train, validation, test }: Splits<NamedSet>): RelationSplits {
  const prepared = (set: NamedSet): RelationSplits['train'] => extractor.prepare(set.path, set);
  return { train: prepared(train), validation: prepared(validation), test: test && prepared(test) };
}

export async function relationTextsIn(
  file: string | undefined,
  options?: FileOptions,
): Promise<[string, RelationText][]> {
  return file ? [...(await readRelationTexts(await fetchDataFile(file), options))] : [];
}
