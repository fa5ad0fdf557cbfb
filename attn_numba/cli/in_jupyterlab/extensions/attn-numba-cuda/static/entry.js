// JupyterLab picks a language by a file's ending, and has no setting for more endings. So this extension adds them.
// It needs no build: JupyterLab hands `init` the modules that it shares, and then asks `get` for the plugin.
(() => {
  let shared;

  const plugin = ({ IEditorLanguageRegistry }) => ({
    id: "attn-numba-cuda:language",
    autoStart: true,
    requires: [IEditorLanguageRegistry],
    activate: (app, languages) => {
      const load = () => languages.findByName("C++").load();
      languages.addLanguage({ name: "CUDA C++", mime: "text/x-cuda", extensions: ["cu", "cuh"], load });
    },
  });

  (window._JUPYTERLAB ??= {})["attn-numba-cuda"] = {
    init: (modules) => {
      shared = modules;
    },
    get: async () => {
      const [provider] = Object.values(shared["@jupyterlab/codemirror"]);
      const codemirror = await provider.get();
      return () => ({ __esModule: true, default: plugin(codemirror()) });
    },
  };
})();
