// The keys of Review a hunt. They work while its buttons are on screen, unless the user is typing.

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, [role=tab]")) return;
  const button = document.querySelector(`#review [aria-keyshortcuts="${CSS.escape(event.key)}" i]`);
  const { top, bottom } = button?.getBoundingClientRect() ?? {};
  if (!(bottom > 0 && top < innerHeight)) return;
  event.preventDefault();
  button.click();
});

// Once a folder is open, the keys must not go on typing into its box.
vlmcd.watch((changed) => changed.has("review.opened") && element.querySelector("input").blur());
