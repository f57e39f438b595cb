import { z } from 'zod';
import { humsetSchema } from './humset.ts';
import type { TaskName } from './packaged.ts';
import { rapsSchema } from './raps.ts';

/** No key is required, because a file that extends another may leave any out. */
export function jsonSchemas(): Record<TaskName, object> {
  const convert = (schema: z.ZodObject): object =>
    z.toJSONSchema(schema.extend({ extends: z.string() }), {
      io: 'input',
      target: 'draft-7',
      override: ({ jsonSchema }) => Reflect.deleteProperty(jsonSchema, 'required'),
    });
  return { raps: convert(rapsSchema), humset: convert(humsetSchema) };
}
