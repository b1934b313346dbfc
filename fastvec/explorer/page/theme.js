// Light or dark: as the system has it, until the reader chooses.

const THEME_KEY = "fastvec explorer theme";

/**
 * A notebook's frame has no storage, and there the choice lasts only until a reload.
 * @param {(storage: Storage) => void} action
 */
function withStorage(action) {
  try {
    action(localStorage);
  } catch {}
}

/**
 * @param {HTMLElement} button
 * @param {() => void} onChange
 */
export function followTheme(button, onChange) {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  withStorage((storage) => style.setProperty("color-scheme", storage.getItem(THEME_KEY)));
  system.addEventListener("change", onChange);
  button.onclick = () => {
    const isDark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = isDark ? "light" : "dark";
    withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
    onChange();
  };
}
