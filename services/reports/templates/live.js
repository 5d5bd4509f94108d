// A reload keeps the place on the page. It waits for the server, since a browser's error page would never try again.
async function refresh() {
  const isUp = await fetch("../health", {cache: "no-store"}).then(reply => reply.ok, () => false);
  document.getElementById("offline").hidden = isUp;
  const isCopying = !getSelection().isCollapsed;
  if (isUp && !isCopying) location.reload();
  else setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
