// This is a CloudFront function, whose runtime has no modules. The app puts PAGES and REDIRECTS in front of it.
/* global PAGES, REDIRECTS */
/* exported handler */
function handler(event) {
  const request = event.request;
  const path = request.uri;
  if (REDIRECTS[path]) {
    return redirect(REDIRECTS[path], request.querystring);
  }
  if (/^\/assets\/.*\.(js|css)$/.test(path)) {
    request.uri += suffix(request.headers["accept-encoding"]);
  } else if (pageAt(path)) {
    request.uri = pageAt(path);
  } else if (!path.startsWith("/assets/") && !path.split("/").pop().includes(".")) {
    // A page has one address, so that its relative links work. Any other route is the app's.
    const twin = path.endsWith("/") ? path.slice(0, -1) : path + "/";
    if (pageAt(twin)) {
      return redirect(twin, request.querystring);
    }
    request.uri = "/index.html";
  }
  return request;
}

function pageAt(path) {
  const page = path + (path.endsWith("/") ? "index.html" : ".html");
  return PAGES.includes(page) ? page : undefined;
}

function suffix(header) {
  const values = header ? (header.multiValue || [header]).map((each) => each.value) : [];
  const offers = values.join(",").toLowerCase().replace(/\s/g, "").split(",");
  const accepted = offers.filter((offer) => !/;q=0(\.0*)?$/.test(offer)).map((offer) => offer.split(";")[0]);
  return accepted.includes("br") ? ".br" : accepted.includes("gzip") ? ".gz" : "";
}

function redirect(target, query) {
  const pairs = Object.keys(query).map((name) =>
    (query[name].multiValue || [query[name]]).map((each) => name + "=" + each.value).join("&"));
  const location = pairs.length > 0 ? target + "?" + pairs.join("&") : target;
  return { statusCode: 301, statusDescription: "Moved Permanently", headers: { location: { value: location } } };
}
