// A table that sorts by any column, and whose rows may open to show more.

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Child} show
 * @property {(item: Item) => number | string} [value] Without it, the column does not sort.
 * @property {string} [classes]
 */

/**
 * @template Item
 * @param {string} title
 * @param {(item: Item) => number} value
 * @param {(value: number) => string} format
 * @returns {Column<Item>}
 */
function numberColumn(title, value, format) {
  return {title, value, show: item => format(value(item)), classes: 'number'};
}

/**
 * @template Item
 * @param {string} title
 * @param {(item: Item) => string} value
 * @returns {Column<Item>}
 */
function textColumn(title, value) {
  return {title, value, show: value, classes: 'text'};
}

/**
 * The first column names the rows.
 * @template Item
 * @param {Item[]} items
 * @param {Column<Item>[]} columns
 * @param {{sortedBy?: string, details?: (item: Item) => HTMLElement, mayOpen?: (item: Item) => boolean}} options
 *     `items` are in the order of the column `sortedBy`. The first row that `mayOpen` accepts begins open.
 * @returns {{element: HTMLElement, filter: (text: string) => void}}
 */
function sortableTable(items, columns, {sortedBy, details, mayOpen} = {}) {
  const FIRST_ROWS = 12;
  const body = make('tbody', '');
  const more = make('button', 'more');
  const sorted = [...items];
  const opened = new Set(mayOpen ? items.filter(mayOpen).slice(0, 1) : []);
  let limit = FIRST_ROWS;
  let wanted = '';

  /** @type {(item: Item) => HTMLElement[]} */
  function rowsOf(item) {
    const cells = columns.map(column => make('td', column.classes || '', column.show(item)));
    const row = make('tr', 'row', ...cells);
    if (!details) return [row];
    const opener = make('button', 'opener', ...cells[0].childNodes);
    cells[0].append(opener);
    const cell = withAttributes(make('td', ''), {colspan: columns.length});
    const below = make('tr', 'details', cell);
    const update = () => {
      below.hidden = !opened.has(item);
      opener.setAttribute('aria-expanded', String(opened.has(item)));
      if (opened.has(item) && !cell.firstChild) cell.append(details(item));
    };
    row.classList.add('opens');
    row.addEventListener('click', () => {
      if (!opened.delete(item)) opened.add(item);
      update();
    });
    update();
    return [row, below];
  }

  function draw() {
    const name = columns[0].value || (() => '');
    const matching = sorted.filter(item => String(name(item)).toLowerCase().includes(wanted));
    body.replaceChildren(...matching.slice(0, limit).flatMap(rowsOf));
    more.hidden = matching.length <= limit;
    more.textContent = `Show all ${formatCount(matching.length)} rows`;
  }

  const headings = columns.map(({title, value, classes}) => {
    const button = make('button', '', title);
    const heading = withAttributes(make('th', classes || '', value ? button : title), {scope: 'col'});
    if (title === sortedBy) heading.setAttribute('aria-sort', 'descending');
    button.addEventListener('click', () => {
      if (!value) return;
      // Numbers begin with the largest, and text with A.
      const now = heading.getAttribute('aria-sort');
      const ascending = now ? now === 'descending' : typeof value(items[0]) === 'string';
      for (const other of headings) other.removeAttribute('aria-sort');
      heading.setAttribute('aria-sort', ascending ? 'ascending' : 'descending');
      sorted.sort((a, b) => (ascending ? 1 : -1) * (value(a) < value(b) ? -1 : Number(value(a) > value(b))));
      draw();
    });
    return heading;
  });
  more.addEventListener('click', () => {
    limit = Infinity;
    draw();
  });
  draw();
  return {
    element: make('div', 'card table', make('table', '', make('thead', '', make('tr', '', ...headings)), body), more),
    filter: text => {
      wanted = text;
      draw();
    },
  };
}
