// Checks style sheets against the CSS specifications: node check-styles.js FILE...
// It also finds a custom property that is never set, and a class that no script beside the file names.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const css = require('css-tree');

/** @type {(file: string) => string[]} */
function problemsIn(file) {
  const text = fs.readFileSync(file, 'utf8');
  const folder = path.dirname(file);
  const scripts = fs.readdirSync(folder).filter(name => name.endsWith('.js'))
      .map(name => fs.readFileSync(path.join(folder, name), 'utf8')).join('\n');
  // A section's id is its title.
  const words = new Set(scripts.toLowerCase().split(/[^\w-]+/));
  /** @type {string[]} */
  const problems = [];
  /** @type {(line: number, message: string) => void} */
  const complain = (line, message) => {
    problems.push(`${file}:${line}: ${message}`);
  };
  const tree = css.parse(text, {positions: true, onParseError: error => complain(error.line, error.message)});
  css.walk(tree, node => {
    if ((node.type === 'ClassSelector' || node.type === 'IdSelector') && !words.has(node.name)) {
      complain(node.loc.start.line, `no script uses '${node.name}'`);
    }
    if (node.type !== 'Declaration' || node.property.startsWith('--')) return;
    const variables = [...css.generate(node.value).matchAll(/var\((--[\w-]+)/g)].map(match => match[1]);
    for (const name of variables) {
      if (!text.includes(`${name}:`) && !words.has(name)) complain(node.loc.start.line, `${name} is never set`);
    }
    // A value with variables has no type until it is used.
    const error = variables.length > 0 ? css.lexer.checkPropertyName(node.property) :
        css.lexer.matchProperty(node.property, node.value).error;
    if (error) complain(node.loc.start.line, error.message);
  });
  return problems;
}

const found = process.argv.slice(2).flatMap(problemsIn);
for (const problem of found) console.error(problem);
process.exitCode = found.length > 0 ? 1 : 0;
