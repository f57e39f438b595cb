// Loaded into a command, this sends the writing of tensors to a device that is always full.
import promises from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';

const { open } = promises;
promises.open = (path, ...rest) => open(String(path).endsWith('optimizer.safetensors') ? '/dev/full' : path, ...rest);
syncBuiltinESMExports();
