// Responses, and the signed URLs that GitHub redirects downloads to.

import { randomUUID } from "node:crypto";

export const API = "https://api.github.com";
export const notFound = () => ({ status: 404, body: { message: "Not Found" } });
export const redirect = (location) => ({ status: 302, headers: { location } });
export const bytes = (body, type = "application/octet-stream") => ({ body, headers: { "content-type": type } });

/** Handlers leave out what is usual, and give JSON as a value. */
export function toResponse({ status = 200, headers = {}, body = "" }) {
  const isJson = typeof body !== "string" && !Buffer.isBuffer(body);
  const sent = Buffer.from(isJson ? JSON.stringify(body) : body);
  const type = isJson ? { "content-type": "application/json; charset=utf-8" } : {};
  const length = status === 204 ? {} : { "content-length": sent.length };
  return { status, headers: { ...type, ...length, ...headers }, body: sent };
}

/** What each signed URL does. The signature is its only authority. */
export const signedUrls = new Map();

export function sign(address, repo, handle) {
  const url = new URL(address);
  url.searchParams.set("sig", randomUUID());
  signedUrls.set(url.href, (request) => {
    request.repos.add(repo.nameWithOwner);
    return handle(request);
  });
  return url.href;
}
