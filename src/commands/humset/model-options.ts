import { Option } from 'commander';
import { MODEL_NAMES } from '../../models/adapters/recipes.ts';

export function modelOption(): Option {
  return new Option('--model <name>', 'which model of the run (default: the best on validation)').choices(MODEL_NAMES);
}

export function textOption(): Option {
  return new Option('--text <column>', 'the column that holds the text (default: as in training)');
}

export function encoderOption(): Option {
  return new Option('--encoder <path>', 'where the frozen encoder is, if its folder has been moved since training');
}
