#!/usr/bin/env node
import '../dist/commands/humset/index.js';
