// Without validatorUrl: null, the page would call an outside validator.
SwaggerUIBundle({ url: "../openapi.json", dom_id: "#api", validatorUrl: null, defaultModelsExpandDepth: 0 });
