"use strict";

// The browser of texts. A card is made or laid out only when it is shown, so that thousands cost nothing.
const PAGE = 20;
const byId = (id) => document.getElementById(id);
const browser = byId("browser");
if (browser) {
  const plain = byId("plain");
  const kinds = JSON.parse(plain.dataset.kinds);
  const explained = [...browser.querySelectorAll("article")].map((element) => (
    { element, text: element.querySelector(".post").textContent, ...JSON.parse(element.dataset.about) }
  ));
  const texts = [...explained, ...JSON.parse(plain.dataset.texts)];
  const controls = [...browser.querySelectorAll(".filters select, .filters input")];
  let limit = PAGE;

  const plainCard = (text) => {
    const card = plain.content.firstElementChild.cloneNode(true);
    const kind = kinds[text.kind];
    const decision = text.label ? `Labelled ${text.label}, predicted` : "Predicted";
    const about = text.groups.length ? `; about ${text.groups.join(", ")}` : "";
    card.querySelector("h3 span").textContent = kind[0].toUpperCase() + kind.slice(1);
    card.querySelector("h3 small").textContent = text.id;
    card.querySelector(".quiet").textContent = `${decision} ${text.prediction}, toxicity ${text.toxicity}${about}.`;
    card.querySelector(".post").textContent = text.text;
    return card;
  };
  // What is typed must start a word, so "men" does not find "women". Scripts without case mark no such start.
  const wordStart = (typed) => new RegExp(`(?<![\\p{Ll}\\p{N}])${typed.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}`, "u");
  const show = () => {
    const { finding, kind, group, word } = Object.fromEntries(controls.map((control) => [control.id, control.value]));
    const words = word.toLowerCase().split(/\s+/).filter(Boolean).map(wordStart);
    const found = texts.filter((text) => (!finding || text.findings.includes(Number(finding)))
      && (!kind || text.kind === kind)
      && (!group || text.groups.includes(group))
      && words.every((pattern) => pattern.test(text.text.toLowerCase())));
    byId("cards").replaceChildren(...found.slice(0, limit).map((text) => text.element ??= plainCard(text)));
    byId("count").textContent = `${found.length.toLocaleString("en")} of ${texts.length.toLocaleString("en")} texts`;
    byId("no-match").hidden = found.length > 0;
    byId("more").hidden = found.length <= limit;
  };
  const filter = () => {
    limit = PAGE;
    show();
    if (browser.getBoundingClientRect().top < 0) browser.scrollIntoView();
  };
  const filterBy = (finding) => {
    for (const control of controls) control.value = control.id === "finding" ? finding : "";
    filter();
  };

  for (const control of controls) control.addEventListener("input", filter);
  for (const link of document.querySelectorAll("a[data-finding]")) {
    link.addEventListener("click", () => filterBy(link.dataset.finding));
  }
  byId("clear").addEventListener("click", () => filterBy(""));
  byId("more").addEventListener("click", () => { limit += PAGE; show(); });
  // After Back, the controls get their old values only once the page has loaded.
  addEventListener("pageshow", () => setTimeout(show));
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

for (const link of document.querySelectorAll("a[href^='#']")) {
  const section = byId(link.getAttribute("href").slice(1));
  section.tabIndex = -1;
  // In a notebook's frame, following the link would load the notebook's own address.
  if (location.protocol === "about:") {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      section.scrollIntoView();
      section.focus();
    });
  }
}
