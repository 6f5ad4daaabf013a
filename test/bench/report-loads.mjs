// Preloaded into a function, to name each file as Node loads it.
import { registerHooks } from 'node:module';

registerHooks({
  load(url, context, next) {
    console.log(`Loading ${url}`);
    return next(url, context);
  },
});
