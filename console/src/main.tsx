import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";

import { cache } from "./api/cache";
import { App } from "./app/App";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/layout.css";
import "./styles/overlays.css";
import "./styles/table.css";
import "./styles/code.css";
import "./styles/pages.css";

const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <QueryClientProvider client={cache}>
      <App />
    </QueryClientProvider>,
  );
}
