"use strict";

// The error browser. Cards stay hidden until they are asked for, so that a thousand cost no layout.
const PAGE = 20;
const browser = document.getElementById("browser");
if (browser) {
  const cards = [...browser.querySelectorAll("article")].map((element) => ({ element, ...JSON.parse(element.dataset.about) }));
  const [kind, group, word, more, count] = ["kind", "group", "word", "more", "count"].map((id) => document.getElementById(id));
  let limit = PAGE;
  const show = () => {
    const typed = word.value.toLowerCase().split(/\s+/).filter(Boolean);
    let found = 0;
    for (const card of cards) {
      const fits = (!kind.value || card.kind === kind.value) && (!group.value || card.groups.includes(group.value))
        && typed.every((part) => card.words.includes(part));
      found += fits;
      card.element.hidden = !fits || found > limit;
    }
    count.textContent = `${found} of ${cards.length} texts`;
    more.hidden = found <= limit;
  };
  const filter = () => { limit = PAGE; show(); };
  for (const control of [kind, group, word]) control.addEventListener("input", filter);
  more.addEventListener("click", () => { limit += PAGE; show(); });
  show();
}

for (const link of document.querySelectorAll("a[data-picture]")) {
  const image = link.closest("figure").querySelector("img");
  link.href = image.src;
  if (link.dataset.picture === "png") {
    link.addEventListener("click", () => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.naturalWidth, height: 2 * image.naturalHeight });
      canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
      link.href = canvas.toDataURL("image/png");
    });
  }
}

// A link to a section inside a frame would otherwise load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}
