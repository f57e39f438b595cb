// Writes the JSON Schemas that editors check configs with: npm run schemas
import { join } from 'node:path';
import { jsonSchemas } from '../src/config/json-schema.ts';
import { writeJson } from '../src/files.ts';
import { packageRoot } from '../src/paths.ts';

for (const [task, schema] of Object.entries(jsonSchemas()))
  writeJson(join(packageRoot, 'schemas', `${task}.json`), schema);
