import { Command } from 'commander';
import { print } from './output.ts';

interface Options {
  cuda?: boolean;
  compile?: boolean;
}

export function setupCommand(): Command {
  return new Command('setup')
    .description('install the native libraries (first use does this by itself)')
    .option('--cuda', 'install for NVIDIA GPUs even if this machine has none, as on a login node')
    .option('--compile', 'install XLA (the default for an NVIDIA GPU)')
    .option('--no-compile', "install TensorFlow's CUDA build instead")
    .action(async (options: Options) => {
      const { installNative } = await import('../engine/native/install.ts');
      const { hasNvidiaGpu } = await import('../engine/nvidia.ts');
      const { installOnnxRuntime } = await import('../engine/onnx/install.ts');
      const { chooseCudaPlugin, installPlugin } = await import('../engine/xla/plugins.ts');
      const { findDawn } = await import('../engine/webgpu/dawn.ts');
      const { cuda = process.platform === 'linux' && hasNvidiaGpu(), compile = cuda } = options;
      await print(`The native backend is in ${await installNative({ cuda: cuda && !compile, retry: true })}`);
      if (compile) await print(`XLA is in ${await installPlugin(cuda ? chooseCudaPlugin() : 'cpu', { retry: true })}`);
      await print(`ONNX Runtime is at ${await installOnnxRuntime({ retry: true })}`);
      // Any other GPU is tried through WebGPU, and that should not need the network later.
      if (!cuda) await findDawn();
    });
}
