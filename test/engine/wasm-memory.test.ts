import tf from '@tensorflow/tfjs-core';
import { expect, test } from 'vitest';
import { startEngine } from '../../src/engine/devices.ts';

test('running out of WASM memory is explained', async () => {
  await startEngine('wasm');
  // Tensors of 1 GiB that are never written, so they take address space only.
  const exhaust = () => {
    for (let count = 0; count < 5; count++) tf.backend().makeOutput([2 ** 28], 'float32');
  };
  expect(exhaust).toThrow(/^The WASM backend ran out/);
});
