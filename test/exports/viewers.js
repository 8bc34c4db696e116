// Opens an export in headless Chromium and uses it as a person would: node viewers.js CHECK FILE ARG...
// $CHROMIUM names the browser, if it is not `chromium` on the PATH.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const {pathToFileURL} = require('node:url');
const {chromium} = require('playwright-core');

function findBrowser() {
  const found = process.env.CHROMIUM ??
      process.env.PATH.split(':').map(folder => path.join(folder, 'chromium')).find(fs.existsSync);
  assert(found, 'install chromium, or set CHROMIUM');
  return found;
}

async function near(rect, width) {
  const found = (await rect.boundingBox()).width;
  assert(Math.abs(found - width) < 3, `a frame is ${found} wide, not ${width}`);
}

const checks = {
  async speedscope(page, file, ...names) {
    const root = path.dirname(require.resolve('speedscope/package.json'));
    await page.goto(pathToFileURL(path.join(root, 'dist/release/index.html')).href);
    await page.setInputFiles('input[type=file]', file);
    await page.getByText('Left Heavy').waitFor();
    await page.evaluate(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))));
    await screenshot(page, file + '-timeline');
    // The other views are drawn on a canvas.
    await page.getByText('Sandwich').click();
    for (const name of names) await page.locator('td', {hasText: name}).first().waitFor();
  },

  async flame(page, file) {
    await page.goto(pathToFileURL(file).href);
    const [, , main, load, parse, tiny, store] = await page.locator('#frames rect').all();
    const whole = (await main.boundingBox()).width;
    await near(load, whole / 4);
    assert(!await tiny.isVisible());

    await load.hover();
    assert.equal(await page.textContent('#tooltip'), 'load25 ms, 25.0% of all; self 15 ms');
    assert(await page.isVisible('#tooltip'));

    for (const text of ['parse(char*)', '^PARS']) {
      await page.keyboard.press('Escape');
      await page.keyboard.press('/');
      await page.keyboard.type(text);
      assert.equal(await page.textContent('#matched'), 'Matched 40.0%');
      assert.equal(await page.locator('.match').count(), 2);
    }
    await page.fill('#search', 'load|parse');
    assert.equal(await page.textContent('#matched'), 'Matched 55.0%');
    await page.fill('#search', 'parse(');

    await load.click();
    await near(load, whole);
    await near(parse, 0.4 * whole);
    assert(await tiny.isVisible() && !await store.isVisible());
    await screenshot(page, file + '-zoomed');
    await page.click('#reset');
    await near(store, 0.75 * whole);
  },

  async text(page, file, text) {
    await page.goto(pathToFileURL(file).href);
    assert.deepEqual(await page.locator('#frames text').allTextContents(), ['all', text, text, text]);
    await page.locator('#frames rect').last().hover();
    assert.equal(await page.textContent('#tooltip b'), text);
    assert.equal(await page.locator('b, script').count(), 2);
  },
};

function screenshot(page, name) {
  const folder = process.env.TEST_UNDECLARED_OUTPUTS_DIR ?? os.tmpdir();
  return page.screenshot({path: path.join(folder, path.basename(name) + '.png')});
}

async function main(check, file, ...rest) {
  const browser = await chromium.launch({
    executablePath: findBrowser(),
    args: ['--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update',
           '--disable-sync', '--host-resolver-rules=MAP * ~NOTFOUND', '--enable-unsafe-swiftshader'],
  });
  try {
    const page = await browser.newPage({viewport: {width: 1200, height: 600}});
    const problems = [];
    page.on('pageerror', error => problems.push(error.message));
    page.on('dialog', dialog => problems.push(dialog.message()) && dialog.dismiss());
    // This is how speedscope says that beginnings and ends do not pair.
    page.on('console', message => message.text().includes('tried to end') && problems.push(message.text()));
    await page.route(url => url.protocol !== 'file:', route => {
      if (check !== 'speedscope') problems.push('it asked for ' + route.request().url());
      return route.abort();
    });
    await checks[check](page, file, ...rest);
    await screenshot(page, file);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
}

main(...process.argv.slice(2)).catch(error => {
  console.error(error);
  process.exitCode = 1;
});
