import './styles/base.css';
import './styles/components.css';
import './styles/map.css';
import './styles/sequence.css';
import { type ComponentChildren, options, render } from 'preact';
import { escapeControlCharacters } from '../../util/terminal.ts';
import { App } from './app.tsx';

function escapeChildren(children: ComponentChildren): ComponentChildren {
  if (Array.isArray(children)) return children.map(escapeChildren);
  return typeof children === 'string' ? escapeControlCharacters(children) : children;
}

// All rendered text passes through this hook, so that no name or error can hide a control character or override the
// text direction.
options.vnode = ({ type, props }) => {
  if (typeof type === 'string') props.children = escapeChildren(props.children);
};

render(<App />, document.body);
