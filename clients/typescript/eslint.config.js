import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  typescript.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: "error",
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
  {
    // The library has no dependency.
    files: ["src/**"],
    rules: { "no-restricted-imports": ["error", { patterns: [{ regex: "^(?!\\.|node:)" }] }] },
  },
);
