"""/docs: Swagger UI, which here shows a report or a plot as such and not as its source."""

from fastapi import Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

_FILES = "/static-offline-docs"
_PARAMETERS = {
    "tryItOutEnabled": True,
    "defaultModelsExpandDepth": 0,
    "validatorUrl": None,
    # Colouring a long reply freezes the page.
    "syntaxHighlight": False,
}
_START_OF_OPTIONS = "SwaggerUIBundle({"
_PREVIEWS = """
plugins: [() => ({wrapComponents: {responseBody: (Original, {React}) => props => {
  const media = (props.contentType || "").split(";")[0], element = React.createElement;
  const name = {"text/html": "report.html", "image/svg+xml": "plot.svg"}[media];
  if (!name || typeof props.content !== "string") return element(Original, props);
  const url = `data:${media};charset=utf-8,${encodeURIComponent(props.content)}`;
  const style = {display: "block", background: "#fff", border: 0, marginTop: 8, maxWidth: "100%"};
  const preview = media === "text/html"
    ? element("iframe", {title: name, sandbox: "", srcDoc: props.content, width: "100%", height: 700, style})
    : element("img", {alt: name, src: url, style});
  return element("div", null, element("a", {href: url, download: name}, `Download ${name}`), preview);
}}})],"""


async def docs_page(request: Request) -> Response:
    root = request.scope["root_path"]
    page = get_swagger_ui_html(
        openapi_url=f"{root}{request.app.openapi_url}",
        title=request.app.title,
        swagger_js_url=f"{root}{_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{root}{_FILES}/swagger-ui.css",
        swagger_favicon_url=f"{root}{_FILES}/favicon.png",
        swagger_ui_parameters=_PARAMETERS,
    )
    # FastAPI writes the parameters as JSON, which cannot hold a function.
    return HTMLResponse(bytes(page.body).decode().replace(_START_OF_OPTIONS, _START_OF_OPTIONS + _PREVIEWS))
