// The parts of Node.js and css-tree that check-styles.js uses. Not every Debian has their types.

declare const process: {argv: string[], exitCode: number};

interface CssNode {
  type: string;
  name: string;
  property: string;
  value: CssNode;
  loc: {start: {line: number}};
}

declare module 'node:fs' {
  function readFileSync(path: string, encoding: 'utf8'): string;
  function readdirSync(path: string): string[];
}

declare module 'node:path' {
  function dirname(path: string): string;
  function join(...parts: string[]): string;
}

declare module 'css-tree' {
  function parse(text: string, options: {positions: boolean, onParseError: (error: Error & {line: number}) => void}): CssNode;
  function walk(tree: CssNode, visit: (node: CssNode) => void): void;
  function generate(node: CssNode): string;
  const lexer: {
    checkPropertyName(name: string): Error | undefined,
    matchProperty(name: string, value: CssNode): {error: Error | null},
  };
}
