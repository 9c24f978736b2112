import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

export default defineConfig(
  { ignores: ['build', 'lib', 'examples/*/dist'] },
  js.configs.recommended,
  { files: ['src/**/*.ts'], extends: [ts.configs.recommendedTypeChecked], languageOptions: { parserOptions: { projectService: true } } },
  { files: ['test/**/*.ts', 'examples/**/*.ts'], extends: [ts.configs.recommended] },
  { files: ['**/*.mjs'], languageOptions: { globals: { process: 'readonly', URL: 'readonly' } } },
  { files: ['examples/**/*.js'], languageOptions: { sourceType: 'script' } },
  { rules: { eqeqeq: 'error', curly: 'error' } },
);
