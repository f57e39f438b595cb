import { defineConfig } from 'vitest/config';

const minutes = (count: number): number => count * 60_000;
const patient = { testTimeout: minutes(3), hookTimeout: minutes(3) };

export default defineConfig({
  test: {
    // By default one core is left free, which on a small machine is half of them.
    maxWorkers: '100%',
    projects: [
      {
        test: {
          ...patient,
          name: 'offline',
          include: ['test/**/*.test.ts'],
          exclude: ['test/{cards,compiled,pretrained,tools,webgpu}/**'],
        },
      },
      { test: { ...patient, name: 'wasm', include: ['test/numeric/*.test.ts'], env: { TEST_DEVICE: 'wasm' } } },
      {
        test: {
          ...patient,
          name: 'webgpu',
          include: ['test/{numeric,webgpu}/*.test.ts'],
          env: { TEST_DEVICE: 'webgpu' },
        },
      },
      {
        test: {
          ...patient,
          name: 'compiled',
          include: ['test/{numeric,compiled}/*.test.ts'],
          // The tests' models are so small that optimising their machine code would take most of the time.
          env: {
            TEST_COMPILE: '1',
            XLA_FLAGS: '--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes',
          },
        },
      },
      { test: { name: 'cards', include: ['test/cards/*.test.ts'], testTimeout: minutes(10) } },
      { test: { ...patient, name: 'tools', include: ['test/tools/*.test.ts'] } },
      { test: { name: 'pretrained', include: ['test/pretrained/*.test.ts'], testTimeout: minutes(10) } },
    ],
  },
});
