// What the browser keeps for the dashboard. Servers that share a host under different path
// prefixes each have their own.

const PREFIX = `tocsin ${new URL(".", import.meta.url).pathname} `;

/** A browser that blocks storage throws on any use of it; the value then lasts until a reload. */
function slot(area, name) {
  let unsaved;
  return {
    get() {
      try {
        return unsaved === undefined ? JSON.parse(window[area].getItem(PREFIX + name)) : unsaved;
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value === null) window[area].removeItem(PREFIX + name);
        else window[area].setItem(PREFIX + name, JSON.stringify(value));
        unsaved = undefined;
      } catch {
        unsaved = value;
      }
    },
  };
}

export const forAllTabs = (name) => slot("localStorage", name);
export const forThisTab = (name) => slot("sessionStorage", name);
