import type { Runtime } from '../engine/devices.ts';
import type { Estimate } from '../training/estimate.ts';
import type { Findings } from './data-warnings.ts';

/** What `check` prints. */
export interface CheckReport extends Findings {
  estimate: Estimate & { device: string; peak_memory_bytes: number };
}

/** Called after the trial steps, which set the peak of memory. */
export function checkReport(findings: Findings, estimate: Estimate, { device }: Runtime): CheckReport {
  return { ...findings, estimate: { ...estimate, device, peak_memory_bytes: process.resourceUsage().maxRSS * 1024 } };
}
