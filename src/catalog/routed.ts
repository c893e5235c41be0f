import type { CatalogDocument } from '../protocol/catalog-document.ts';

/**
 * Retires the services that `routes` places on a peer, and keeps their contracts. So every broker of an application
 * can be given the same list of services.
 */
export function retireRoutedServices(document: CatalogDocument, routes: CatalogDocument['routes']): CatalogDocument {
  const routedNames = Object.keys(document.services ?? {}).filter(
    (name) => routes && Object.hasOwn(routes, name) && routes[name],
  );
  if (routedNames.length === 0) return document;
  return {
    ...document,
    services: { ...document.services, ...Object.fromEntries(routedNames.map((name) => [name, null])) },
  };
}
