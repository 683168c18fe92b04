// Denoises a picture and polls a training, through types generated from openapi.json.
// test_openapi.py puts them beside this file, checks it against them, and runs it.

import createClient from "openapi-fetch";

/**
 * @param {string} baseUrl
 * @param {string} key
 * @param {Blob} picture
 */
export async function exercise(baseUrl, key, picture) {
  /** @type {import("openapi-fetch").Client<import("./schema.js").paths>} */
  const client = createClient({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
  // The generator types a binary body as a string.
  const upload = { body: "", bodySerializer: () => picture, headers: { "Content-Type": "application/octet-stream" } };

  const denoised = await client.POST("/v1/denoise", {
    params: { query: { model: "fast", sigma: "25" } }, parseAs: "arrayBuffer", ...upload,
  });
  if (denoised.error) throw new Error(denoised.error.detail);

  await client.POST("/v1/datasets/{name}", { params: { path: { name: "pictures" } }, ...upload });
  let job = await client.POST("/v1/trainings", { body: { name: "own", kind: "rd", dataset: "pictures", steps: 2 } });
  while (job.data?.state === "queued" || job.data?.state === "running") {
    job = await client.GET("/v1/jobs/{id}", { params: { path: { id: job.data.id }, query: { wait: 10 } } });
  }
  if (job.error) throw new Error(job.error.detail);
  return { denoised: [...new Uint8Array(denoised.data)], state: job.data.state, step: job.data.metrics.step };
}
