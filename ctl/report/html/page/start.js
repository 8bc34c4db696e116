// Builds the page from its data. It comes last in the script.

/** @returns {HTMLElement} */
function themeButton() {
  const button = make('button', 'theme');
  const preference = matchMedia('(prefers-color-scheme: dark)');
  /** @param {boolean} isDark */
  const apply = isDark => {
    document.documentElement.classList.toggle('dark', isDark);
    button.textContent = isDark ? 'Light' : 'Dark';
    button.setAttribute('aria-label', `Switch to the ${isDark ? 'light' : 'dark'} theme`);
  };
  button.addEventListener('click', () => apply(!document.documentElement.classList.contains('dark')));
  preference.addEventListener('change', () => apply(preference.matches));
  apply(preference.matches);
  return button;
}

/** @param {Report} report */
function showReport({version, selection, top, runs}) {
  /** @type {((runs: Run[], top: number) => Section)[]} */
  const makers = [
    summarySection, spansSection, slowestSection, flamesSection, countersSection, heapSection, locksSection,
    threadsSection, eventsSection,
  ];
  const sections = makers.flatMap(sectionOf => sectionOf(runs, top) || []);
  /** @type {(title: string) => string} */
  const idOf = title => title.toLowerCase().replace(' ', '-');
  const label = runs.map(run => run.label).join(' \u2192 ');
  document.title = `${label} \u00b7 shmtrace`;
  document.body.append(
      make('header', '', make('h1', '', make('span', 'brand', 'shmtrace'), label),
          make('nav', '', ...sections.map(({title}) => withAttributes(make('a', '', title), {href: `#${idOf(title)}`}))),
          themeButton()),
      make('main', '',
          selection !== '' && make('p', 'quiet selection', 'Only this selection: ', make('code', '', selection)),
          ...sections.map(({title, hint, tools = [], content}) => withAttributes(make('section', '',
              make('div', 'heading', make('h2', '', title), make('span', 'quiet hint', hint), ...tools),
              ...content), {id: idOf(title)}))),
      make('footer', 'quiet', `Made by shmtrace ${version}. Percentiles in tables are within 1%.`));
}

showReport(JSON.parse(/** @type {HTMLScriptElement} */ (document.getElementById('data')).text));
