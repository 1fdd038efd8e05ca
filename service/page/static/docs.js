// Starts Swagger UI on the service's OpenAPI document.

import { authorization } from "./key.js";

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null,
  // A key that was given to the page serves here too, unless "Authorize" has set another.
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
});
