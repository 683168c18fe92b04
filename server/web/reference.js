// The API's routes and parameters, from the server's own description.

import { element, make, terms } from "./dom.js";
import { keepReading } from "./follow.js";

/**
 * @typedef {{$ref?: string, name: string, description?: string}} Parameter
 * @typedef {{summary?: string, description?: string, parameters?: Parameter[]}} Operation
 */

/** @param {AbortSignal} leaving */
export async function showReference(leaving) {
  /** @type {{paths: Record<string, Record<string, Operation>>, components: {parameters: Record<string, Parameter>}}} */
  const { paths, components } = await keepReading("openapi.json", { signal: leaving });
  const resolved = (/** @type {Parameter} */ one) => components.parameters[one.$ref?.split("/").at(-1) ?? ""] ?? one;
  element("routes").replaceChildren(...Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).filter(([, { summary }]) => summary).map(([method, operation]) => {
      const parameters = (operation.parameters ?? []).map(resolved).map(({ name, description }) => [name, description]);
      return make("details", "card",
        make("summary", "", make("code", "", `${method.toUpperCase()} ${path}`), ` ${operation.summary}`),
        make("p", "hint", operation.description ?? (parameters.length ? "" : "It takes no parameters.")),
        make("dl", "glossary", ...terms(Object.fromEntries(parameters))));
    })));
}
