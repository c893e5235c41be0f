import { runBodyCostSection, runCostSection } from './costs.ts';
import { runIdleSection } from './idle.ts';
import { runFanInSection, runLatencySection, runManyGroupsSection } from './modelled.ts';
import { runRoutedSection, runTransmissionSection } from './routed.ts';
import {
  runBacklogSection,
  runBodySpeedSection,
  runColdStartSection,
  runFeatureSection,
  runFireAndForgetSection,
  runInterferenceSection,
} from './scale.ts';
import type { Section } from './section.ts';
import { runSpeedSection } from './speed.ts';
import { runThrottlingSection } from './throttling.ts';

/** In the order that they run. Each table that they yield needs a pair of markers in one of the report's pages. */
export const sections: Record<string, Section> = {
  costs: runCostSection,
  'body-costs': runBodyCostSection,
  latency: runLatencySection,
  'fan-in': runFanInSection,
  'many-groups': runManyGroupsSection,
  throttling: runThrottlingSection,
  idle: runIdleSection,
  speed: runSpeedSection,
  'body-speed': runBodySpeedSection,
  backlog: runBacklogSection,
  interference: runInterferenceSection,
  'fire-and-forget': runFireAndForgetSection,
  routed: runRoutedSection,
  transmission: runTransmissionSection,
  features: runFeatureSection,
  'cold-start': runColdStartSection,
};
