// What a finished run keeps for `report`, which then needs neither the data nor the model.
import { join } from 'node:path';
import { range } from '../../collections.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { readJson, writeJson } from '../../files.ts';
import type { Category } from '../../models/adapters/categories.ts';
import type { Outcome } from '../../models/adapters/metrics.ts';

const OUTCOMES_FILE = 'outcomes.json';
const MISTAKES_KEPT = 2;
const EXCERPT_LENGTH = 300;

export interface Mistake {
  text: string;
  probability: number;
}

export interface LabelOutcomes {
  label: string;
  /** The rows that have the label, and those that were given it, counted from 0. */
  actual: number[];
  predicted: number[];
  /** The surest ones first. */
  false_alarms: Mistake[];
  misses: Mistake[];
}

export interface CategoryOutcomes {
  category: string;
  labels: LabelOutcomes[];
  /** Where rows name their documents: for each row, the first row of its document. */
  documents?: number[];
}

export interface ScoredRows {
  rows: LabelledRow[];
  /** By category and row. */
  outcomes: Outcome[][];
}

export function keepOutcomes(run: string, categories: Category[], scored: ScoredRows, thresholds: number[][]): void {
  writeJson(join(run, OUTCOMES_FILE), summariseOutcomes(categories, scored, thresholds), 'compact');
}

export function summariseOutcomes(
  categories: Category[],
  { rows, outcomes }: ScoredRows,
  thresholds: number[][],
): CategoryOutcomes[] {
  const texts = rows.map(({ text }) => text);
  const byDocument = Map.groupBy(range(rows.length), (row) => rows[row].document);
  const documents = rows.some(({ document }) => document)
    ? rows.map(({ document }, row) => (document ? (byDocument.get(document) as number[])[0] : row))
    : undefined;
  return categories.map(({ name, labels }, index) => ({
    category: name,
    labels: labelOutcomes(labels, outcomes[index], thresholds[index], texts),
    documents,
  }));
}

export const readOutcomes = (run: string): CategoryOutcomes[] => readJson(join(run, OUTCOMES_FILE));

export function labelOutcomes(
  labels: string[],
  outcomes: Outcome[],
  thresholds: number[],
  texts: string[],
): LabelOutcomes[] {
  const rows = range(outcomes.length);
  return labels.map((label, index) => {
    const probability = (row: number): number => outcomes[row].probabilities[index];
    const has = (row: number): boolean => outcomes[row].truth[index] === 1;
    const given = (row: number): boolean => probability(row) >= thresholds[index];
    const margin = (row: number): number => Math.abs(probability(row) - thresholds[index]);
    const worst = (wrong: number[]): Mistake[] =>
      wrong
        .sort((a, b) => margin(b) - margin(a))
        .slice(0, MISTAKES_KEPT)
        .map((row) => ({ text: shorten(texts[row]), probability: probability(row) }));
    const [actual, predicted] = [rows.filter(has), rows.filter(given)];
    return {
      label,
      actual,
      predicted,
      false_alarms: worst(predicted.filter((row) => !has(row))),
      misses: worst(actual.filter((row) => !given(row))),
    };
  });
}

function shorten(text: string): string {
  const characters = [...text];
  return characters.length > EXCERPT_LENGTH ? `${characters.slice(0, EXCERPT_LENGTH).join('')}…` : text;
}
