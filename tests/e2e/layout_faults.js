() => {
  const faults = [], lines = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement, text = node.data.trim();
    if (!text || !element.checkVisibility() || element.closest("style, .cue")) continue;
    const range = document.createRange();
    range.selectNode(node);
    const svg = element.closest("svg"), matrix = svg ? element.getScreenCTM() : {a: 1, b: 0};
    const size = parseFloat(getComputedStyle(element).fontSize) * Math.hypot(matrix.a, matrix.b);
    if (size < 8.95) faults.push(`${text} is too small`);
    let frame = element;
    while (frame !== document.documentElement && getComputedStyle(frame).overflowX === "visible") {
      frame = frame.parentElement;
    }
    const room = frame.getBoundingClientRect();
    // The upright boxes of slanted labels overlap where the labels do not.
    const isSlanted = Math.abs(matrix.a * matrix.b) > 0.01;
    for (const box of range.getClientRects()) {
      const isOutsideSvg = svg && (box.top < room.top - 2 || box.bottom > room.bottom + 2);
      if (box.left < room.left - 1 || box.right > room.right + 1 || isOutsideSvg) faults.push(`${text} is cut`);
      if (isSlanted) continue;
      // A line's box has some air above and below its letters.
      for (const other of lines) {
        const across = Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left);
        const down = Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top);
        const isSameLayer = svg === other.svg;
        if (isSameLayer && Math.min(across, down) > size / 4) faults.push(`${other.text} overlaps ${text}`);
      }
      lines.push({box, text, svg});
    }
  }
  for (const figure of document.querySelectorAll("figure")) {
    const isScrolled = figure.scrollWidth > figure.clientWidth + 1;
    if (isScrolled && !figure.previousElementSibling.clientHeight) faults.push("a plot scrolls without a cue");
  }
  return faults;
}
