// Keeps an open page up to date, at the pace that the broker asks for, and says when it cannot.
"use strict";
{
  const main = document.getElementById("main");
  const offline = document.getElementById("offline");
  const patience = 10000;
  let every = 2000;
  let lastAnswer = new Date();
  let timer;
  let restore;

  // The page is changed in place. What the user has typed, selected or opened is left alone.
  Idiomorph.defaults.callbacks.beforeNodeMorphed = (old, fresh) => {
    if (old instanceof Element) return !(old.hasAttribute("data-keep") && old.id === fresh.id);
    const selection = getSelection();
    return selection.isCollapsed || !selection.containsNode(old, true);
  };

  // One request at a time. A refresh that is asked for meanwhile follows it.
  let pending = false;
  let outdated = false;
  const fetchInto = (target, address) => {
    clearTimeout(timer);
    htmx.ajax("GET", address, { source: offline, target, swap: "morph:innerHTML" }).catch(() => {}); // shown below
  };
  const refresh = () => {
    outdated = pending;
    if (!pending) fetchInto(main, location.pathname + location.search);
  };
  const poll = () => {
    if (document.hidden || pending) return;
    if (main.dataset.poll === "page") refresh();
    if (main.dataset.poll === "alarms") fetchInto("#alarms", document.querySelector(".brand").pathname + "alarms");
  };

  document.addEventListener("htmx:beforeSend", ({ detail }) => {
    if (detail.requestConfig.elt !== offline) return;
    pending = true;
    detail.xhr.timeout = patience;
    detail.xhr.addEventListener("loadend", () => {
      pending = false;
      if (outdated) refresh();
      else timer = setTimeout(poll, every);
    });
  });

  const unreachable = ({ detail }) => {
    if (detail.requestConfig.elt !== offline) return; // a form says so itself
    offline.querySelector("time").textContent = lastAnswer.toLocaleTimeString();
    offline.hidden = false;
    every = 2000;
  };
  for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
    document.addEventListener(failure, unreachable);
  }

  // Rows that an update reorders are out of the page for a moment, which costs the focus and can move the scroll.
  const notePlace = () => {
    const [focused, top] = [document.activeElement, scrollY];
    const table = focused.closest("table");
    return () => {
      if (document.activeElement === document.body) {
        // If its row has left the page, the table takes the focus: a link in its place would lead elsewhere.
        if (!focused.isConnected && table) table.tabIndex = -1;
        (focused.isConnected ? focused : table)?.focus({ preventScroll: true });
      }
      if (scrollY !== top) scrollTo(scrollX, top);
    };
  };
  Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element) => name !== "tabindex" || !element.matches("table");

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.isError) return;
    offline.hidden = true;
    lastAnswer = new Date();
    every = Number(detail.xhr.getResponseHeader("Leveret-Refresh")) || every;
    if (detail.target === main) restore = notePlace();
  });

  document.addEventListener("htmx:afterSwap", ({ detail }) => {
    if (detail.target !== main) return;
    restore();
    document.dispatchEvent(new Event("leveret:updated"));
  });

  document.addEventListener("leveret:refresh", refresh);
  document.addEventListener("visibilitychange", poll);
  timer = setTimeout(poll, every);
}
