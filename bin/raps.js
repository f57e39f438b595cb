#!/usr/bin/env node
import '../dist/commands/raps/index.js';
