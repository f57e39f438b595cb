// Compiles programs for an NVIDIA card that is not there, and measures what XLA made of them. Nothing is run.
import { globSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sum } from '../../src/collections.ts';
import { useBackend } from '../../src/engine/backend.ts';
import { XlaBackend } from '../../src/engine/xla/backend.ts';
import { compilation, namedValues, text } from '../../src/engine/xla/pjrt.ts';
import { installPlugin, loadPlugin } from '../../src/engine/xla/plugins.ts';

const ELEMENT_BYTES = { pred: 1, s8: 1, u8: 1, bf16: 2, f32: 4, s32: 4, u32: 4, s64: 8 };

export const dumps = mkdtempSync(join(tmpdir(), 'xla-dumps-'));
process.env.XLA_FLAGS = `${process.env.XLA_FLAGS ?? ''} --xla_dump_to=${dumps}`;
const folder = await installPlugin('cuda13');
const plugin = loadPlugin(folder);

/** The plugin carries a description of each card that XLA knows, as text. */
function describeCard(name) {
  const library = readFileSync(join(folder, globSync('jax_plugins/*/*.so', { cwd: folder })[0]));
  const lastLine = `device_description_str: "${name}"`;
  const end = library.indexOf(lastLine);
  return library.toString('utf8', library.lastIndexOf('gpu_device_info {', end), end + lastLine.length);
}

/** From here on, each program that would be compiled is compiled for this card. Gives the list of their figures. */
export function useAbsentCard(name) {
  const description = describeCard(name);
  const options = namedValues({ target_config: description, topology: '1x1x1' });
  const topology = plugin.call('TopologyDescription_Create', ...text('gpu'), ...options)[4];
  const programs = [];
  useBackend(
    new XlaBackend({
      computeCapability: Number(/major: (\d+)/.exec(description)[1]),
      load(_name, module) {
        for (const file of globSync(join(dumps, '*'))) rmSync(file, { recursive: true });
        const executable = plugin.call('Compile', topology, ...compilation(module))[5];
        const [, , inputs, outputs, reused, temporary] = plugin.call('Executable_GetCompiledMemoryStats', executable);
        programs.push({ ...countKernels(), memoryBytes: Number(inputs + outputs - reused + temporary) });
        return executable;
      },
      upload: () => 1n,
      execute: (_executable, _inputs, count) => new BigUint64Array(count).fill(1n),
      read: (_buffer, size) => new Float32Array(size),
      free() {},
      peakBytes: () => undefined,
    }),
  );
  return programs;
}

/** The kernels of the optimised program, and the bytes of their operands and results. */
function countKernels() {
  const program = readFileSync(globSync(join(dumps, '*after_optimizations.txt'))[0], 'utf8');
  const lines = [...program.slice(program.indexOf('\nENTRY')).matchAll(/(%\S+) = (.*?) ([a-z-]+)\((.*?)\)/g)];
  const listBytes = (types) =>
    [...types.matchAll(/(\w+)\[([\d,]*)\]/g)].map(([, type, shape]) =>
      shape.split(',').reduce((size, length) => size * (length || 1), ELEMENT_BYTES[type]),
    );
  // `%name#i` is element i of a tuple.
  const bytes = new Map(
    lines.flatMap(([, name, types]) => [
      [name, sum(listBytes(types))],
      ...listBytes(types).map((size, index) => [`${name}#${index}`, size]),
    ]),
  );
  const kernels = lines.filter(([, , , operation]) => ['fusion', 'custom-call', 'copy'].includes(operation));
  const moved = kernels.flatMap(([, name, , , operands]) => [name, ...(operands.match(/%[^\s,]+/g) ?? [])]);
  return { kernels: kernels.length, movedBytes: sum(moved.map((name) => bytes.get(name))) };
}
