// Every node process of a check loads this file, through NODE_OPTIONS. A process that runs tests
// writes their results into this file's directory. No reporter is added by an option, since that would
// displace the owner's.
'use strict';

const childProcess = require('child_process');
const fs = require('fs');
const Module = require('module');
const path = require('path');

// Tests may replace these.
const { openSync, writeSync, closeSync } = fs;
const { stringify } = JSON;

const { option, focus } = JSON.parse(fs.readFileSync(path.join(__dirname, 'settings.json'), 'utf8'));
const entry = realpath(process.argv[1] ?? '');
const jestWorker = /\/jest-worker\/build\/(workers\/)?processChild\.js$/;

function realpath(file) {
  return file && fs.existsSync(file) ? fs.realpathSync.native(file) : file;
}

const wanted = (file) => !focus || focus.includes(file);
const fullName = (names) => names.join(' > ');

// newReport returns a function that records a result, as a nodeRecord of node.go.
function newReport() {
  const name = path.join(__dirname, `${process.pid}-${process.hrtime.bigint()}.jsonl`);
  let unwritten = '';
  return (record) => {
    unwritten += stringify(record) + '\n';
    try {
      const fd = openSync(name, 'a');
      writeSync(fd, unwritten);
      unwritten = '';
      closeSync(fd);
    } catch {
      // A test may have mocked the file system. The next record takes this one along.
    }
  };
}

// leave keeps this file out of the processes that tests start.
function leave() {
  const rest = (process.env.NODE_OPTIONS ?? '').replaceAll(option, '').trim();
  if (rest) process.env.NODE_OPTIONS = rest;
  else delete process.env.NODE_OPTIONS;
}

// wrap replaces a method by one that is also given the original.
function wrap(object, method, replacement) {
  const original = object[method];
  object[method] = function (...args) {
    return replacement.call(this, original.bind(this), ...args);
  };
}

// onRequire passes each module whose name matches pattern through amend, which may replace it.
function onRequire(pattern, amend) {
  wrap(Module, '_load', (load, name, ...rest) => {
    const loaded = load(name, ...rest);
    return pattern.test(name) ? amend(loaded) : loaded;
  });
}

// Jest needs a script such as "NODE_OPTIONS=--experimental-vm-modules jest" for ES modules,
// which would drop this file: https://jestjs.io/docs/ecmascript-modules
function packageManager() {
  const assignment = /^(cross-env |\w+=[\w.-]* )*NODE_OPTIONS=/;
  const quoted = `'${option.replaceAll("'", "'\\''")} '`;
  wrap(childProcess.ChildProcess.prototype, 'spawn', (spawn, options) => {
    const { args } = options;
    if (args?.[1] === '-c' && args[2]) args[2] = args[2].replace(assignment, (start) => start + quoted);
    return spawn(options);
  });
}

function nodeTest() {
  const write = newReport();
  let failed = false;
  const record = (result) => {
    failed ||= result.outcome === 'failed';
    write(result);
  };
  // "node --test" starts a process for each file.
  if (process.env.NODE_TEST_CONTEXT) {
    if (!wanted(entry)) process.exit(0);
    leave();
    // The file has failed if it is killed, or does not load.
    write({ id: 'file', file: entry, outcome: 'failed' });
    process.on('exit', (code) => (code === 0 || failed) && write({ id: 'file' }));
  }
  // Each test is an AsyncResource, which is assigned the stream of events of its root. No API gives
  // that stream: https://github.com/nodejs/node/blob/v20.19.0/lib/internal/test_runner/test.js
  const { prototype } = require('async_hooks').AsyncResource;
  const roots = new WeakSet();
  Object.defineProperty(prototype, 'reporter', {
    configurable: true,
    set(value) {
      Object.defineProperty(this, 'reporter', { value, writable: true, enumerable: true, configurable: true });
      if (value?.constructor?.name !== 'TestsStream') return;
      // Node 20 assigns the parent later, and with --test-isolation=none the root is older than this setter.
      if ((roots.has(value) || this.parent) && ['Test', 'Suite'].includes(this.constructor.name)) {
        delete prototype.reporter;
        leave();
        follow(value, record);
      }
      roots.add(value);
    },
  });
}

// follow records the tests of node:test, once the outermost test or block around them has ended.
function follow(events, record) {
  const open = [];
  let count = 0;
  const flush = (test, file, names, parent, excused) => {
    const { name, details, skip, todo, expectFailure } = test.end;
    const id = String(++count);
    const isSuite = details.type === 'suite';
    names = [...names, name];
    excused ||= [skip, todo, expectFailure].some((reason) => reason !== undefined && reason !== false);
    const outcome = excused ? 'skipped' : test.outcome;
    if (!isSuite) record({ id, parent, file, name: fullName(names), outcome });
    else if (outcome === 'failed' && details.error?.failureType !== 'subtestsFailed') record({ file, outcome });
    for (const child of test.children) flush(child, file, names, isSuite ? parent : id, excused);
  };
  const ended = (outcome) => (end) => {
    // With --test-isolation=none, the runner's own process loads all files.
    const file = process.execArgv.includes('--test') ? end.file : entry;
    // A hook of the whole file fails without having started.
    if (open.at(-1)?.name !== end.name) return outcome === 'failed' && record({ file, outcome });
    const test = { ...open.pop(), end, outcome };
    if (open.length > 0) open.at(-1).children.push(test);
    else flush(test, file, []);
  };
  events.on('test:start', ({ name }) => open.push({ name, children: [] }));
  events.on('test:pass', ended('passed'));
  events.on('test:fail', ended('failed'));
}

function jest() {
  const { NODE_OPTIONS } = process.env;
  markFailing();
  wrap(childProcess, 'fork', (fork, script, ...rest) => {
    if (jestWorker.test(script)) rest[1] = { ...rest[1], env: { ...rest[1].env, NODE_OPTIONS } };
    return fork(script, ...rest);
  });
  onRequire(/^@jest\/test-result$/, (results) => ({
    ...results,
    addResult(all, result) {
      recordJest(result);
      return results.addResult(all, result);
    },
  }));
  if (!focus) return;
  onRequire(/^@jest\/core$/, (core) => ({
    ...core,
    runCLI(argv, projects) {
      wrap(core.SearchSource.prototype, 'getTestPaths', async (search, config, ...rest) => {
        const found = await search(config, ...rest);
        // With fewer files, others would fall into the shard.
        return config.shard ? found : { ...found, tests: found.tests.filter((test) => wanted(test.path)) };
      });
      return core.runCLI({ ...argv, passWithNoTests: true, coverage: false, collectCoverage: false }, projects);
    },
  }));
}

function recordJest({ testFilePath: file, testResults, testExecError }) {
  const record = newReport();
  for (const { ancestorTitles, title, status, failing, wouldRun } of testResults) {
    // With --collectTests, jest says that what it would run has passed.
    const ran = !failing && !wouldRun && ['passed', 'failed'].includes(status);
    record({ file, name: fullName([...ancestorTitles, title]), outcome: ran ? status : 'skipped' });
  }
  if (testExecError) record({ file, outcome: 'failed' });
}

// Before version 30, jest's results do not say which tests are expected to fail.
function markFailing() {
  leave();
  const titles = (test) => (test.parent ? [...titles(test.parent), test.name] : []);
  onRequire(/\/jest-circus\/runner\.js$/, (run) => async (globalConfig, config, environment, ...rest) => {
    const failing = new Set();
    const handle = environment.handleTestEvent?.bind(environment);
    environment.handleTestEvent = (event, state) => {
      if (event.name === 'test_start' && event.test.failing) failing.add(fullName(titles(event.test)));
      return handle?.(event, state);
    };
    const result = await run(globalConfig, config, environment, ...rest);
    for (const test of result.testResults) {
      if (failing.has(fullName([...test.ancestorTitles, test.title]))) test.failing = true;
    }
    return result;
  });
}

async function vitest() {
  leave();
  // Only this chunk exports the class. Vitest loads it too, and starts a server before it calls start.
  const chunks = path.join(path.dirname(entry), 'dist', 'chunks');
  const chunk = fs.readdirSync(chunks).find((name) => name.startsWith('cli-api.'));
  const exported = await import(require('url').pathToFileURL(path.join(chunks, chunk)));
  const { prototype } = Object.values(exported).find((value) => value?.name === 'Vitest');
  wrap(prototype, 'start', function (start, ...args) {
    // Version 3 does not call onTestModuleEnd for a file that fails to load.
    this.reporters.push({ onTestRunEnd: (files) => files.forEach(recordVitest) });
    if (focus && this.specifications && !this.config.shard) {
      this.config.passWithNoTests = true;
      this.config.coverage.enabled = false;
      wrap(this.specifications, 'getRelevantTestSpecifications', async (search, ...filters) =>
        (await search(...filters)).filter((found) => wanted(found.moduleId)),
      );
    }
    return start(...args);
  });
}

function recordVitest(loaded) {
  const record = newReport();
  const file = loaded.moduleId;
  for (const test of loaded.children.allTests()) {
    const { state } = test.result();
    const ran = !test.options.fails && ['passed', 'failed'].includes(state);
    record({ file, name: test.fullName, outcome: ran ? state : 'skipped' });
  }
  const blocks = [loaded, ...loaded.children.allSuites()];
  if (blocks.some((block) => block.errors().length > 0)) record({ file, outcome: 'failed' });
}

function mocha() {
  const record = newReport();
  let amended, first;
  // Tests may make instances of their own.
  const isFirst = (instance) => (first ??= instance) === instance;
  onRequire(/\/mocha(\.c?js)?$/, (Mocha) => {
    if (amended || typeof Mocha !== 'function' || !Mocha.prototype.run) return Mocha;
    amended = true;
    wrap(Mocha.prototype, 'loadFilesAsync', function (load, ...args) {
      if (!isFirst(this)) return load(...args);
      leave();
      this.suite.on('pre-require', (_, file) => record({ id: 'file', file: realpath(file), outcome: 'failed' }));
      this.suite.on('post-require', () => record({ id: 'file' }));
      return load(...args);
    });
    wrap(Mocha.prototype, 'run', function (run, ...args) {
      return isFirst(this) ? runMocha(this, () => run(...args), record) : run(...args);
    });
    return Mocha;
  });
}

function runMocha(instance, run, record) {
  leave();
  const files = new Map(instance.files.map((file) => [path.resolve(file), realpath(file)]));
  const note = (outcome) => (test) => {
    const given = test.file ?? test.ctx?.currentTest?.file;
    const file = files.get(given) ?? given;
    if (test.type !== 'test') return record({ file, outcome });
    // A retry is a copy of its test.
    const id = (test.retriedTest?.() ?? test).__mocha_id__;
    record({ id, file, name: fullName(test.titlePath()), outcome });
  };
  if (focus) narrowMocha(instance);
  instance.suite.eachTest(note('skipped'));
  // A test has failed until it ends otherwise.
  return run()
    .on('test', note('failed'))
    .on('fail', note('failed'))
    .on('pass', note(instance.options.dryRun ? 'skipped' : 'passed'))
    .on('pending', note('skipped'))
    .on('end', () => record({}));
}

// Unless it runs in parallel, mocha has loaded every file by now. It must, since any may hold hooks for all.
function narrowMocha(instance) {
  const keep = (test) => wanted(realpath(test.file));
  const prune = (suite) => {
    suite.tests = suite.tests.filter(keep);
    suite._onlyTests = suite._onlyTests.filter(keep);
    suite.suites.forEach(prune);
  };
  if (instance.suite.hasOnly()) instance.suite.filterOnly();
  prune(instance.suite);
  instance.files = instance.files.filter((file) => keep({ file }));
  instance.options.failZero = false;
}

if (!require('worker_threads').isMainThread || process.env.PYTEST_CURRENT_TEST) {
  // This is a thread of a process that has loaded this file, or a process that a test of pytest has started.
} else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)(\.js)?$/.test(entry)) {
  jest();
} else if (jestWorker.test(entry)) {
  markFailing();
} else if (/\/vitest\/vitest\.mjs$/.test(entry)) {
  // A version that is laid out otherwise gives no report.
  vitest().catch(() => {});
} else if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.js)?$/.test(entry)) {
  mocha();
} else if (/\/(npm-cli|pnpm|yarn)(\.c?js)?$/.test(entry)) {
  packageManager();
} else {
  nodeTest();
}
