import { readFileSync, readdirSync } from "node:fs";
import { type Plugin, defineConfig } from "vite";

/** Writes licenses.txt, with the licence of each package that the bundle or its fonts come from. */
function licences(): Plugin {
  return {
    name: "licences",
    generateBundle() {
      const folders = new Set(
        [...this.getModuleIds()].flatMap(
          (id) => /\/.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(id) ?? [],
        ),
      );
      for (const font of readdirSync("node_modules/@fontsource-variable")) {
        folders.add(`node_modules/@fontsource-variable/${font}`);
      }
      const texts = [...folders].map((folder) => {
        const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
        if (!file) return this.error(`${folder} has no licence file`);
        return `${folder.split("node_modules/").pop() ?? ""}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
      });
      this.emitFile({ type: "asset", fileName: "licenses.txt", source: texts.sort().join("\n\n") });
    },
  };
}

export default defineConfig({
  base: "./",
  plugins: [licences()],
  build: {
    outDir: "../build/release/share/berth/console",
    emptyOutDir: true,
    target: "es2022",
    assetsDir: "", // berthd serves one flat folder.
    assetsInlineLimit: 0, // The content security policy allows no data: URL.
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    rollupOptions: {
      // Libraries say "use client", for frameworks that render on a server.
      onwarn: (warning, warn) => {
        if (warning.code !== "MODULE_LEVEL_DIRECTIVE") warn(warning);
      },
    },
  },
});
