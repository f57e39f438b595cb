// The part of vitest that test/numeric uses, over node:test, so that those files run in the bundle as they are.
import * as runner from 'node:test';
import { format } from 'node:util';
import { chai, JestChaiExpect } from '@vitest/expect';

type Declare = (title: string, body: () => void | Promise<void>) => unknown;

function withEach(declare: Declare): Declare & { each: unknown } {
  const each =
    <Row>(rows: Row[]) =>
    (title: string, body: (row: Row) => void | Promise<void>): void => {
      for (const row of rows) declare(titleOf(title, row), () => body(row));
    };
  return Object.assign(declare, { each });
}

function titleOf(title: string, row: unknown): string {
  return title.includes('%') ? format(title, row) : title.replace(/\$(\w+)/g, (_, key) => Object(row)[key]);
}

export const { expect } = chai.use(JestChaiExpect);
export const beforeAll = runner.before;
export const describe = withEach((title, body) => runner.describe(title, body));
export const test = withEach((title, body) => runner.test(title, body));
