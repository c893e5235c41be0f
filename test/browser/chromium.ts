import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const EXECUTABLE_NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export function launchChromium() {
  const candidates = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((directory) => EXECUTABLE_NAMES.map((name) => join(directory, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error('Install Chromium on the PATH, or set CHROMIUM to its path.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
