import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { ExplainedError, messageOf } from '../../errors.ts';
import { notice } from '../../progress.ts';
import { DAWN, findDawn } from './dawn.ts';

export const TFJS_WEBGPU = '@tensorflow/tfjs-backend-webgpu';
export const ADAPTER_OPTIONS: GPURequestAdapterOptions = { powerPreference: 'high-performance' };

export interface Adapter {
  kind: 'hardware' | 'software';
  name: string;
}

type Probe = Adapter | { kind: 'missing'; problem: string };

const require = createRequire(import.meta.url);

const PROBE_SECONDS = 20;
const PROBE_SCRIPT = `
  const gpu = (await import(process.argv[1])).create([]);
  const info = (await gpu.requestAdapter(${JSON.stringify(ADAPTER_OPTIONS)}))?.info;
  const kind = info?.isFallbackAdapter ? 'software' : 'hardware';
  console.log(JSON.stringify(info ? { kind, name: info.device + ' (' + info.description + ')' } : null));
`;

/** Asks Dawn from a child process, where its complaints are not heard and a faulty driver can crash or hang safely. */
export async function probeAdapter(): Promise<Probe> {
  try {
    require.resolve(TFJS_WEBGPU);
  } catch {
    return missing(`it needs the optional package ${TFJS_WEBGPU}. Install again with --include=optional`);
  }
  let dawn: string | undefined;
  try {
    dawn = await findDawn();
  } catch (error) {
    if (!(error instanceof ExplainedError)) throw error;
    notice(error.message);
    return missing(`the ${DAWN} package could not be set up. Fix the cause above`);
  }
  if (!dawn) return missing(`no GPU was found. For a software adapter, run \`npm install ${DAWN}\``);
  try {
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ['--input-type=module', '--eval', PROBE_SCRIPT, dawn],
      { timeout: PROBE_SECONDS * 1000 },
    );
    return (
      JSON.parse(stdout) ?? missing("no adapter was found. Install your GPU's driver (on Linux, its Vulkan driver)")
    );
  } catch (error) {
    const cause = /^\w*Error: (.*)/m.exec(messageOf(error))?.[1] ?? 'it crashed or hung';
    return missing(`the ${DAWN} package does not run here (${cause}). Update the system and the GPU's driver`);
  }
}

function missing(problem: string): Probe {
  return { kind: 'missing', problem };
}
