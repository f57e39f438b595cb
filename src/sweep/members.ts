import type { Member } from '../config/grid.ts';
import { type HumsetConfig, resolvedHumset } from '../config/humset.ts';

export interface Job extends Member {
  /** For a fusion, the job that trains its adapters. */
  adapters?: Job;
}

/** A job for each member, plus jobs for adapters that no member trains. Adapters come before their fusions. */
export function planJobs(members: Member[]): Job[] {
  const trainers = new Map<string, Job>();
  for (const member of members) {
    const { config, heads } = member;
    if (config.task === 'humset' && !heads && config.method === 'adapters') trainers.set(adaptersKey(config), member);
  }
  const jobs = new Set<Job>();
  for (const member of members) {
    const { config, heads, name } = member;
    if (config.task !== 'humset' || !heads) {
      jobs.add(member);
      continue;
    }
    const own: Job = { name: `adapters-of-${name}`, coordinates: {}, config: { ...config, method: 'adapters' } };
    const adapters = trainers.get(adaptersKey(config)) ?? own;
    trainers.set(adaptersKey(config), adapters);
    jobs.add(adapters).add({ ...member, adapters });
  }
  return [...jobs];
}

/** Equal for configs that train the same adapters. */
function adaptersKey(config: HumsetConfig): string {
  const { method, baseline, branched, joint, fusion, ...decisive } = resolvedHumset(config);
  return JSON.stringify(decisive);
}
