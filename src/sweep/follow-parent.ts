// Loaded first in the process of each member. If the sweep is killed, the member saves and stops as it does on Ctrl-C.
process.once('disconnect', () => process.kill(process.pid, 'SIGINT'));
process.channel?.unref();
